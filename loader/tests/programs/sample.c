#include <stdlib.h>
#include <string.h>

int table[100];

static inline __attribute__((always_inline)) int only_inlined(int x) {
    return table[x & 63] * 3; // INLINED
}

__attribute__((noipa)) int leaf(int x) { return x + 1; } // LEAF
int leaf_with_longer_name(int) __attribute__((alias("leaf")));
int leag(int) __attribute__((alias("leaf")));

__attribute__((noipa, cold)) void complain(int x) { table[1] = x; }

__attribute__((noipa)) int split(int x) {
    int y = leaf(x);
    if (y == 12345) {
        complain(x);
        complain(y);
        abort();
    }
    return leaf(y) + only_inlined(x); // CALL
}

int main(int count, char **arguments) { return split(count) + strlen(arguments[0]) == 0; }
