// build: g++ -g -O1 -fno-omit-frame-pointer
// A small program with something for every view: phases, shared callees, recursion, a cycle and awkward names.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#define KEEP __attribute__((noinline))

struct Order {
    unsigned price, customer;
    KEEP bool operator<(const Order &other) const { return price < other.price; }
};

// Source text that must stay text: </script><script>document.title = "injected"</script> <!-- &amp;
KEEP unsigned scramble(unsigned value, int rounds) {
    for (int round = 0; round < rounds; round++)
        value = (value ^ value >> 15) * 2654435761u + 1; // </script><img src=x onerror="document.title='injected'">
    return value;
}

KEEP unsigned cheap() { return scramble(1, 10) + 1; }
KEEP unsigned relay(int rounds) { return scramble(2, rounds) + 1; }
KEEP unsigned short_errand() { return relay(0) + 1; }
KEEP unsigned long_errand() { return relay(20000) + 1; }

KEEP unsigned odd(unsigned depth);
KEEP unsigned even(unsigned depth) { return depth ? scramble(odd(depth - 1), 40) : cheap(); }
KEEP unsigned odd(unsigned depth) { return depth ? scramble(even(depth - 1), 20) : 0; }

static unsigned grid[256][256];

struct Shop {
    std::vector<Order> orders;
    std::map<unsigned, unsigned> spent;

    KEEP void take_orders(unsigned count) {
        for (unsigned index = 0; index < count; index++)
            orders.push_back({scramble(index, 24) % 1000, scramble(index, 8) % 700});
    }

    KEEP void rank() { std::sort(orders.begin(), orders.end()); }

    KEEP void bill() {
        for (const Order &order : orders)
            spent[order.customer] += order.price;
    }

    KEEP unsigned audit(int passes) {
        unsigned sum = 0;
        for (int pass = 0; pass < passes; pass++)
            for (int column = 0; column < 256; column++)
                for (int row = 0; row < 256; row++)
                    sum += grid[row][column]++;
        return sum;
    }
};

int main(int argc, char **argv) {
    Shop shop;
    shop.take_orders(8000);
    shop.rank();
    shop.bill();
    unsigned sum = shop.audit(argc > 1 ? std::atoi(argv[1]) : 3);
    std::printf("%u\n", sum + even(12) + short_errand() + long_errand());
}
