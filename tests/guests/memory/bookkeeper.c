// build: gcc -O1 -g -fno-builtin
// Allocates, resizes, frees, reads and writes at random, and prints what a naive model makes of that.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SLOTS = 200, SITES = 2, PAGES = 3000, PAGE = 4096 };

static struct { volatile char *start; long size; int site; } slots[SLOTS];
static struct { long blocks, bytes, at_peak, live; } sites[SITES];
static long peak, bytes_read, bytes_written, pages;
static unsigned long state;

static long below(long bound) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % bound;
}

__attribute__((noipa)) static void *site_0(long size) {
    void *volatile block = malloc(size);
    return block;
}

__attribute__((noipa)) static void *site_1(void *old, long size) {
    void *volatile block = realloc(old, size);
    return block;
}

static void allocate(int slot, int site) {
    long size = 8 + below(below(10) ? 100 : 20000), old = slots[slot].size;
    slots[slot].start = site ? site_1((void *)slots[slot].start, size) : site_0(size);
    long copied = old < size ? old : size;
    bytes_read += copied, bytes_written += copied;
    sites[slots[slot].site].live -= old;
    slots[slot].size = size, slots[slot].site = site;
    sites[site].blocks++, sites[site].bytes += size, sites[site].live += size;
    if (sites[0].live + sites[1].live >= peak) {
        peak = sites[0].live + sites[1].live;
        for (int i = 0; i < SITES; i++)
            sites[i].at_peak = sites[i].live;
    }
}

__attribute__((noipa)) static void use_heap(int steps) {
    while (steps--) {
        int slot = below(SLOTS), action = below(10);
        volatile char *start = slots[slot].start;
        if (!start || action == 0) {
            allocate(slot, start != NULL);
        } else if (action == 1) {
            free((void *)start);
            sites[slots[slot].site].live -= slots[slot].size;
            slots[slot].start = NULL, slots[slot].size = 0;
        } else if (action < 6) {
            (void)*(volatile long *)(start + below(slots[slot].size - 7));
            bytes_read += 8;
        } else {
            start[below(slots[slot].size)] = 1;
            bytes_written++;
        }
    }
}

// Touches no memory but this word and the stack.
__attribute__((naked, noipa)) static void touch(char *word) { __asm__("movq $1, (%rdi); ret"); }

__attribute__((noipa)) static void use_pages(int steps) {
    static char is_touched[PAGES];
    int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *area = mmap(NULL, PAGES * PAGE, protection, flags, -1, 0);
    while (steps--) {
        long page = below(PAGES - 1), offset = page * PAGE + (below(2) ? PAGE - 4 : below(PAGE));
        if (below(10) == 0) {
            mmap(area + page * PAGE, PAGE, protection, flags | MAP_FIXED, -1, 0);
            is_touched[page] = 0;
        }
        touch(area + offset);
        for (page = offset / PAGE; page <= (offset + 7) / PAGE; page++)
            pages += !is_touched[page], is_touched[page] = 1;
    }
}

// The arguments are a seed and a number of steps.
int main(int argc, char **argv) {
    state = atol(argv[1]);
    use_heap(atoi(argv[2]));
    use_pages(atoi(argv[2]) / 10);
    for (int i = 0; i < SITES; i++)
        printf("%ld %ld %ld %ld\n", sites[i].blocks, sites[i].bytes, sites[i].at_peak, sites[i].live);
    printf("%ld %ld\n%ld\n", bytes_read, bytes_written, pages);
}
