// build: gcc -O2 -g -pthread -mavx2
// Accesses of every kind, enough of each to fill the buffers around a D1 that runs in this process.
#include "check.h"
#include <immintrin.h>
#include <rgrind.h>

#define SIZE (8L << 20)

SPINNER(spin);
static char memory[SIZE + 4096] __attribute__((aligned(4096)));
static uint64_t state = 1;

static uint64_t draw(uint64_t below) { return ((state = state * 6364136223846793005 + 1) >> 33) % below; }

// Mostly near, and otherwise a large power of two apart, where lines share a set and even a hint.
static char *place(void) { return memory + (draw(4) ? draw(40000) : (draw(16) << 19) + draw(200)); }

static DISTINCT void *mixed(void *unused)
{
    for (int round = 0; round < 30000; round++) {
        __asm__ volatile("incb (%0); movw $1, (%1); addl (%2), %%r8d; xchg %%r9, (%3)"
                         :: "r"(place()), "r"(place()), "r"(place()), "r"((uintptr_t)place() & -8) : "r8", "r9", "cc", "memory");
        __asm__ volatile("mov %0, %%r8; mov %1, %%r9; mov %2, %%r10; xor %%r11d, %%r11d; vmovdqu (%%r8,%%r11), %%ymm0;"
                         "vmovdqu %%xmm0, (%%r9); mov (%%r10), %%r11; mov %%r11, (%%r8); fldt (%%r9); fstp %%st(0)"
                         :: "m"((char *){place()}), "m"((char *){place()}), "m"((char *){place()})
                         : "r8", "r9", "r10", "r11", "xmm0", "memory");
    }
    return NULL;
}

#define STRING(instruction, bytes)                                                                          \
    do {                                                                                                    \
        char *source = memory + SIZE / 4 + draw(70000), *target = source + (draw(2) ? draw(100) : SIZE / 2); \
        long count = draw(8) ? draw(300) : draw(1 << draw(20)) / (bytes);                                    \
        __asm__ volatile(instruction : "+S"(source), "+D"(target), "+c"(count) : "a"(0) : "cc", "memory");   \
        *(volatile char *)place();                                                                          \
    } while (0)

static DISTINCT void strings(void)
{
    for (int round = 0; round < 300; round++) {
        STRING("rep movsb", 1);
        STRING("rep movsq", 8);
        STRING("rep stosl", 4);
        STRING("repe cmpsw", 2);
        STRING("repe scasb", 1);
        STRING("std; rep movsl; cld", 4);
        STRING("std; rep stosq; cld", 8);
        STRING("push %%rax; rep lodsq; pop %%rax", 8);
    }
}

static DISTINCT void lanes(void)
{
    for (int round = 0; round < 20000; round++) {
        int indices[8], masks[8];
        for (int lane = 0; lane < 8; lane++) indices[lane] = draw(20000) - 10000, masks[lane] = draw(3) - 1;
        __m256i index = _mm256_loadu_si256((void *)indices), mask = _mm256_loadu_si256((void *)masks);
        __m256i found = _mm256_mask_i32gather_epi32(index, (int *)(memory + 100001), index, mask, 4);
        found = _mm256_mask_i64gather_epi64(found, (void *)memory, _mm256_srli_epi64(index, 48), mask, 2);
        _mm256_maskstore_epi32((int *)place(), mask, found);
    }
}

// Coming back out, it runs nothing that looks like a loop.
static DISTINCT long descend(long depth)
{
    volatile long frame[6] = {depth};
    return depth ? descend(depth - 1) + frame[0] + frame[1] + frame[2] + frame[5] : 0;
}

static DISTINCT void thrash(void)
{
    for (long at = 0; at < 30 * SIZE; at += 192) ((volatile char *)memory)[at % SIZE]++;
}

int main(int argc, char **argv)
{
    const char *kind = argv[1];
    if (!strcmp(kind, "hail")) {
        say("ready");
        CHECK(getchar() == 'g');
        for (int round = 0; round < 3; round++) mixed(NULL), strings(), lanes(), thrash(), descend(30000);
    }
    if (!strcmp(kind, "strings")) strings();
    if (!strcmp(kind, "lanes")) lanes();
    if (!strcmp(kind, "recursion")) descend(50000), descend(50000);
    if (!strcmp(kind, "spin")) spin(40000000);
    if (!strcmp(kind, "thrash")) thrash();
    if (!strcmp(kind, "fork")) {
        mixed(NULL);
        if (!fork()) mixed(NULL), _exit(0);
        CHECK(wait(NULL) > 0);
    }
    if (!strcmp(kind, "threads")) {
        pthread_t other;
        CHECK(pthread_create(&other, NULL, mixed, NULL) == 0);
        thrash();
        CHECK(pthread_join(other, NULL) == 0);
    }
    if (!strcmp(kind, "restart")) {
        mixed(NULL);
        rgrind_stop();
        rgrind_start();
    }
    mixed(NULL);
    // The second argument is the offset of a word that only the sieve's routine writes. Either answer costs the same.
    printf("sieve ran: %c\n", '0' + (*(volatile long *)(ARENA + atol(argv[2])) != 0));
    return passed();
}
