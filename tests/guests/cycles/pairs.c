// build: gcc -O2 -g -fno-tree-vectorize -fno-if-conversion
// Jobs that are each done in a slow way and a fast one. `pairs` lists them, and `pairs JOB a|b [DIVISOR]` does one
// in `measured`, with so many times less work, and prints the nanoseconds that it took. The fast way is `b`.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SMALL = 1 << 12, LARGE = 1 << 23 };

static uint32_t keys[SMALL * 16], sorted[SMALL * 16], *table;
static double reals[SMALL];
static volatile double one_third = 1.0 / 3;
static long work = 1 << 22;

static uint64_t next(uint64_t *state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

// Horner's rule is one chain, and two interleaved ones are half as long.
static long polynomial(int is_fast) {
    double x = one_third, square = x * x, even = 0, odd = 0;
    for (long i = 0; i < work && !is_fast; i++)
        even = even * x + reals[i % SMALL];
    for (long i = 0; i < work && is_fast; i += 2)
        even = even * square + reals[i % SMALL], odd = odd * square + reals[i % SMALL + 1];
    return even + odd;
}

static long reciprocal(int is_fast) {
    double x = 1, by = one_third + 1, inverse = 1 / by;
    for (long i = 0; i < work / 2; i++)
        x = (is_fast ? x * inverse : x / by) + 1;
    return x;
}

// The fast way has the same keys in order.
static long dispatch(int is_fast) {
    uint32_t *input = is_fast ? sorted : keys;
    long sum = 0;
    for (long i = 0; i < work / 2; i++) {
        switch (input[i % (SMALL * 16)] >> 28) {
        case 0: sum += 3; break;
        case 1: sum ^= i; break;
        case 2: sum -= i; break;
        case 3: sum >>= 1; break;
        case 4: sum |= 5; break;
        case 5: sum += i; break;
        default: sum++;
        }
    }
    return sum;
}

// The slow way cannot begin a lookup before the last has ended.
static long lookups(int is_fast) {
    uint64_t state = 1, sum = 0, found = 0;
    for (long i = 0; i < work / 16; i++)
        sum += found = table[(next(&state) + (is_fast ? 0 : found)) % LARGE];
    return sum;
}

// Runs of equal bytes make a chain through one counter, unless there are four tables.
static long histogram(int is_fast) {
    static volatile uint32_t counts[4][256];
    for (long i = 0; i < work; i++)
        counts[is_fast ? i % 4 : 0][sorted[i % (SMALL * 16)] >> 24] *= 3;
    return counts[0][0];
}

// The slow way reads four bytes of which one has just been written.
static long forwarding(int is_fast) {
    static volatile union { uint8_t byte; uint32_t word; } cell;
    uint32_t value = 1;
    for (long i = 0; i < work / 2; i++) {
        cell.byte = value * 5;
        value = is_fast ? cell.byte * 7 : cell.word * 7;
    }
    return value;
}

static long bits(int is_fast) {
    long sum = 0;
    for (long i = 0; i < work / 8; i++) {
        uint32_t key = keys[i % (SMALL * 16)];
        if (is_fast)
            sum += __builtin_popcount(key);
        for (; key && !is_fast; key &= key - 1, sum++)
            __asm__("" : "+r"(key));
    }
    return sum;
}

// The slow way reads one word of each line.
static long fields(int is_fast) {
    long sum = 0;
    for (long i = 0; i < work / 2; i++)
        sum += table[(is_fast ? i : i * 16) % LARGE];
    return sum;
}

static const struct { const char *name; long (*run)(int); } JOBS[] = {
    {"polynomial", polynomial}, {"reciprocal", reciprocal}, {"dispatch", dispatch}, {"lookups", lookups},
    {"histogram", histogram},   {"forwarding", forwarding}, {"bits", bits},         {"fields", fields},
};

static int compare(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

static void prepare(int needs_table) {
    uint64_t state = 7;
    for (int i = 0; i < SMALL * 16; i++)
        sorted[i] = keys[i] = next(&state), reals[i % SMALL] = i % 7;
    qsort(sorted, SMALL * 16, sizeof *sorted, compare);
    if (needs_table)
        table = memset(malloc(LARGE * sizeof *table), 1, LARGE * sizeof *table);
}

__attribute__((noipa)) static void measured(long (*run)(int), int is_fast) {
    volatile long result = run(is_fast);
    (void)result;
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv) {
    for (unsigned i = 0; i < sizeof JOBS / sizeof *JOBS; i++) {
        if (argc < 3) {
            puts(JOBS[i].name);
        } else if (strcmp(argv[1], JOBS[i].name) == 0) {
            work /= argc > 3 ? atoi(argv[3]) : 1;
            prepare(JOBS[i].run == lookups || JOBS[i].run == fields);
            long start = now();
            measured(JOBS[i].run, argv[2][0] == 'b');
            printf("%ld\n", now() - start);
        }
    }
}
