// build: gcc -O2 -g -pthread -static
// A timer lands inside long string instructions, in both directions. Prints where.
#include "check.h"

static char from[3000], to[3000];
static volatile unsigned long places;

static void tick(int number, siginfo_t *info, void *context)
{
    places = places * 31 + ((ucontext_t *)context)->uc_mcontext.gregs[REG_RCX];
}

#define REPEAT(instruction, offset)                                                                 \
    do {                                                                                            \
        char *source = from + offset, *target = to + offset;                                        \
        long count = sizeof from;                                                                   \
        __asm__ volatile(instruction : "+S"(source), "+D"(target), "+c"(count) : "a"(1) : "cc", "memory"); \
        CHECK(count == 0);                                                                          \
    } while (0)

int main(void)
{
    handle(SIGALRM, tick, 0);
    ualarm(3, 3);
    REPEAT("rep movsb", 0);
    REPEAT("repe cmpsb", 0);
    REPEAT("repne scasb", 0);
    REPEAT("std; rep stosb; cld", sizeof from - 1);
    ualarm(0, 0);
    printf("%lx\n", places);
}
