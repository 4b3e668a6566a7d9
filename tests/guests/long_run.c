// build: gcc -O2 -g -pthread
// Repeats calls, long jumps, signals and cache misses N times, says so, and waits for the end of its input.
#include "check.h"
#include <setjmp.h>

static jmp_buf back;
static volatile char memory[1 << 22];

DISTINCT static void descend(int depth, long round)
{
    memory[(round * 4160 + depth * 64) % sizeof memory]++;
    if (depth < 20) descend(depth + 1, round);
    else if (round % 2) longjmp(back, 1);
    NO_TAIL_CALL();
}

static void escape(int number, siginfo_t *info, void *context) { longjmp(back, 1); }

int main(int argc, char **argv)
{
    handle(SIGUSR1, escape, SA_NODEFER);
    for (volatile long round = atol(argv[1]); round > 0; round--) {
        if (setjmp(back)) continue;
        descend(0, round);
        if (round % 1024 == 0) raise(SIGUSR1);
    }
    return passed() + getchar() + 1;
}
