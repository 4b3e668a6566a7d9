// build: gcc -O1 -g -fno-builtin
// Allocations of known number, size and lifetime, with no library allocating beside them.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#ifndef CHURN
#define CHURN 10000
#endif

static void *volatile kept[100];

__attribute__((noinline)) static void churn(void) {
    for (int i = 0; i < CHURN; i++) {
        volatile long *block = malloc(32);
        block[1] = i;
        free((void *)block);
    }
}

// Leaks a tenth.
__attribute__((noinline)) static void climb(void) {
    for (int i = 0; i < 100; i++)
        kept[i] = calloc(10, 100);
    for (int i = 10; i < 100; i++)
        free(kept[i]);
}

__attribute__((noinline)) static void grow(void) {
    char *block = malloc(100);
    free(realloc(realloc(block, 1000), 10000));
}

__attribute__((noinline)) static void touch(void) {
    volatile char *block = aligned_alloc(4096, 50 * 4096);
    for (int page = 0; page < 50; page++)
        block[page * 4096] = 1;
    free((void *)block);
}

// 64 + 6 + 20 bytes, by functions that return a block in another way, or call another allocator.
__attribute__((noinline)) static void others(void) {
    void *aligned;
    if (posix_memalign(&aligned, 64, 64) == 0)
        free(aligned);
    free(strdup("heaps"));
    free(realloc(NULL, 20));
}

int main(void) {
    churn();
    climb();
    grow();
    touch();
    others();
}
