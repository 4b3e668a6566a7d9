// build: g++ -O1 -g -fno-allocation-dce
// Each form of `new`, and one that throws.
#include <new>

struct alignas(128) Wide {
    char bytes[256];
};
static volatile unsigned long too_much = 1ul << 60;

// 4 + 400 + 256 + 8 bytes, of which the last stay.
extern "C" __attribute__((noipa)) void forms() {
    delete new int;
    delete[] new int[100];
    delete new Wide;
    (void)new (std::nothrow) long;
}

extern "C" __attribute__((noipa)) void after_failure() { delete[] new char[77]; }

int main() {
    forms();
    try {
        delete[] new char[too_much];
    } catch (const std::bad_alloc &) {
        after_failure();
    }
}
