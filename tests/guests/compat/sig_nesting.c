// build: gcc -O2 -g -pthread
// Checks handlers within handlers: deferred and not, reset after one use, a fault in a handler, and fork in one.
#include "check.h"
#include <execinfo.h>

static volatile int depth, deepest, entries, child_ending;
static unsigned char *guarded;

static void recurse(int number, siginfo_t *info, void *context)
{
    if (++depth > deepest) deepest = depth;
    if (++entries < 20) raise(number);
    depth--;
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    void *frames[32];
    CHECK(backtrace(frames, 32) >= 7);
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

static void touch_and_fork(int number, siginfo_t *info, void *context)
{
    *(volatile unsigned char *)guarded = 9;
    pid_t child = fork();
    child_ending = child ? ending(child) : 0;
}

int main(void)
{
    handle(SIGUSR1, recurse, 0);
    raise(SIGUSR1);
    CHECK(entries == 20 && deepest == 1);
    entries = 0;
    handle(SIGUSR1, recurse, SA_NODEFER);
    raise(SIGUSR1);
    CHECK(entries == 20 && deepest == 20);

    guarded = map(PAGE, PROT_NONE);
    handle(SIGSEGV, unprotect, SA_RESETHAND);
    handle(SIGUSR2, touch_and_fork, 0);
    raise(SIGUSR2);
    if (child_ending == 0) _exit(*guarded);
    CHECK(child_ending == 9 && signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    return passed();
}
