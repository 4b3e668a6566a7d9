// build: gcc -O2 -g -pthread
// Two coroutines, each resumed N times from within a nested call, and N more that are abandoned. It then waits for
// the end of its input.
#include "check.h"
#include <ucontext.h>

SPINNER(in_first);
SPINNER(in_second);
SPINNER(in_main);
SPINNER(fill_buffers);
static ucontext_t scheduler, contexts[3];
static char stacks[3][1 << 16];

DISTINCT static void yield(int self) { CHECK(swapcontext(&contexts[self], &scheduler) == 0); }

static void first(void) { for (;;) in_first(10), yield(0); }

static void second(void) { for (;;) in_second(20), yield(1); }

static void abandoned(void) { for (;;) yield(2); }

static void create(int index, void (*body)(void))
{
    getcontext(&contexts[index]);
    contexts[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof stacks[index]};
    makecontext(&contexts[index], body, 0);
}

int main(int argc, char **argv)
{
    fill_buffers(10000000);
    create(0, first);
    create(1, second);
    for (long left = atol(argv[1]); left > 0; left--) {
        create(2, abandoned);
        for (int i = 0; i < 3; i++) swapcontext(&scheduler, &contexts[i]);
        in_main(30);
    }
    return passed() + getchar() + 1;
}
