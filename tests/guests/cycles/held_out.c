// build: gcc -O2 -g -march=x86-64-v3 -fno-tree-vectorize -fno-if-conversion -fno-if-conversion2 -fno-loop-interchange
// As pairs.c, but kept for judging the model, and not for developing it.
#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL static __attribute__((noinline)) uint64_t

enum { BIG = 1 << 23, SMALL = 4096, MEDIUM = 1 << 17, SIDE = 384 };

static uint32_t *numbers, *ring;
static double *x, *y, *z;
static volatile uint64_t divisor = 1000003, sink;
static uint64_t state = 88172645463325252u;

static uint64_t draw(void) {
    return state ^= state << 13, state ^= state >> 7, state ^= state << 17;
}

static void fill(size_t n) {
    numbers = malloc(n * 4);
    for (size_t i = 0; i < n; i++)
        numbers[i] = draw();
}

static void small(void) {
    fill(SMALL);
}

static void medium(void) {
    fill(MEDIUM);
}

static void sorted(void) {
    fill(MEDIUM);
    for (uint32_t i = 0; i < MEDIUM; i++)
        numbers[i] = i * 32768u;
}

static void doubles(void) {
    x = malloc(SIDE * SIDE * 8), y = malloc(SIDE * SIDE * 8), z = malloc(SIDE * SIDE * 8);
    for (int i = 0; i < SIDE * SIDE; i++)
        x[i] = i % 7 + 1, y[i] = i % 5 + 1, z[i] = 0;
}

// One cycle through every 16th element, in random order; numbers[] lists the same walk.
static void cycle(void) {
    size_t n = BIG / 8;
    ring = calloc(n, 64), numbers = malloc(n * 4);
    for (size_t i = 0; i < n; i++)
        numbers[i] = i * 16;
    for (size_t i = n - 1; i; i--) {
        size_t j = draw() % i;
        uint32_t t = numbers[i];
        numbers[i] = numbers[j], numbers[j] = t;
    }
    for (size_t i = 0; i < n; i++)
        ring[numbers[i]] = numbers[(i + 1) % n];
}

KERNEL sum_one(void) {
    double s = 0;
    for (int r = 0; r < 8000; r++)
        for (int i = 0; i < 2048; i++)
            s += x[i];
    return s;
}

KERNEL sum_four(void) {
    double a = 0, b = 0, c = 0, d = 0;
    for (int r = 0; r < 8000; r++)
        for (int i = 0; i < 2048; i += 4)
            a += x[i], b += x[i + 1], c += x[i + 2], d += x[i + 3];
    return a + b + c + d;
}

KERNEL by_variable(void) {
    uint64_t s = 1;
    uint32_t d = divisor;
    for (int r = 0; r < 1500; r++)
        for (int i = 0; i < SMALL; i++)
            s = ((uint32_t)s + numbers[i]) % d;
    return s;
}

KERNEL by_constant(void) {
    uint64_t s = 1;
    for (int r = 0; r < 1500; r++)
        for (int i = 0; i < SMALL; i++)
            s = ((uint32_t)s + numbers[i]) % 1000003u;
    return s;
}

KERNEL branchy(void) {
    uint64_t s = 0;
    for (int r = 0; r < 60; r++)
        for (int i = 0; i < MEDIUM; i++)
            if (numbers[i] >> 31)
                s += numbers[i];
    return s;
}

KERNEL branchless(void) {
    uint64_t s = 0;
    for (int r = 0; r < 60; r++)
        for (int i = 0; i < MEDIUM; i++)
            s += numbers[i] & -(numbers[i] >> 31);
    return s;
}

KERNEL chase(void) {
    uint32_t at = 0;
    for (int i = 0; i < BIG / 8; i++)
        at = ring[at];
    return at;
}

KERNEL gather(void) {
    uint64_t s = 0;
    for (int i = 0; i < BIG / 8; i++)
        s += ring[numbers[i]];
    return s;
}

KERNEL stream(void) {
    uint64_t s = 0;
    for (int i = 0; i < BIG / 8; i++)
        s += ring[i * 16];
    return s;
}

KERNEL ijk(void) {
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) {
            double s = 0;
            for (int k = 0; k < SIDE; k++)
                s += x[i * SIDE + k] * y[k * SIDE + j];
            z[i * SIDE + j] = s;
        }
    return z[9];
}

KERNEL ikj(void) {
    for (int i = 0; i < SIDE; i++)
        for (int k = 0; k < SIDE; k++) {
            double a = x[i * SIDE + k];
            for (int j = 0; j < SIDE; j++)
                z[i * SIDE + j] += a * y[k * SIDE + j];
        }
    return z[9];
}

KERNEL scalar(void) {
    uint32_t s = 0;
    for (int r = 0; r < 20000; r++)
        for (int i = 0; i < SMALL; i++)
            s += numbers[i] ^ r;
    return s;
}

KERNEL vector(void) {
    __m256i s = _mm256_setzero_si256();
    for (int r = 0; r < 20000; r++)
        for (int i = 0; i < SMALL; i += 8)
            s = _mm256_add_epi32(s, _mm256_xor_si256(_mm256_loadu_si256((void *)(numbers + i)), _mm256_set1_epi32(r)));
    return _mm256_extract_epi32(s, 0);
}

KERNEL atomic(void) {
    for (int i = 0; i < 8000000; i++)
        __atomic_fetch_add(&numbers[i & 1023], 1, __ATOMIC_RELAXED);
    return numbers[0];
}

KERNEL plain(void) {
    for (int i = 0; i < 8000000; i++)
        ((volatile uint32_t *)numbers)[i & 1023]++;
    return numbers[0];
}

KERNEL search_branchy(void) {
    uint64_t s = 0;
    for (int i = 0; i < 400000; i++) {
        uint32_t key = draw(), low = 0, high = 4096;
        while (high - low > 1) {
            uint32_t mid = (low + high) / 2;
            if (numbers[mid] * 32 <= key)
                low = mid;
            else
                high = mid;
        }
        s += low;
    }
    return s;
}

KERNEL search_branchless(void) {
    uint64_t s = 0;
    for (int i = 0; i < 400000; i++) {
        uint32_t key = draw(), low = 0;
        for (uint32_t half = 2048; half; half /= 2)
            low += half & -(uint32_t)(numbers[low + half] * 32 <= key);
        s += low;
    }
    return s;
}

KERNEL hash_bytes(void) {
    uint64_t h = 7;
    for (int r = 0; r < 1200; r++)
        for (int i = 0; i < SMALL * 4; i++)
            h = (h ^ ((uint8_t *)numbers)[i]) * 1099511628211u;
    return h;
}

KERNEL hash_words(void) {
    uint64_t h = 7, word;
    for (int r = 0; r < 1200; r++)
        for (int i = 0; i < SMALL; i += 2)
            memcpy(&word, numbers + i, 8), h = (h ^ word) * 1099511628211u;
    return h;
}

static const struct {
    const char *name;
    void (*prepare)(void);
    uint64_t (*way[2])(void);
} PAIRS[] = {
    {"accumulators", doubles, {sum_one, sum_four}},
    {"division", small, {by_variable, by_constant}},
    {"branches", medium, {branchy, branchless}},
    {"chasing", cycle, {chase, gather}},
    {"streaming", cycle, {gather, stream}},
    {"loop-order", doubles, {ijk, ikj}},
    {"vectors", small, {scalar, vector}},
    {"atomics", small, {atomic, plain}},
    {"search", sorted, {search_branchy, search_branchless}},
    {"hash", small, {hash_bytes, hash_words}},
};

__attribute__((noipa)) void measured(uint64_t (*way)(void)) {
    sink = way();
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < sizeof PAIRS / sizeof *PAIRS; i++) {
        if (argc < 3)
            puts(PAIRS[i].name);
        if (argc < 3 || strcmp(argv[1], PAIRS[i].name))
            continue;
        struct timespec start, end;
        PAIRS[i].prepare();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        measured(PAIRS[i].way[*argv[2] == 'b']);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
    }
}
