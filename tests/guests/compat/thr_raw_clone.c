// build: gcc -O2 -g -pthread
// Checks clone without the C library's threads: a process that shares memory, one with no exit signal, and CLONE_VFORK.
#include "check.h"
#include <sched.h>

static volatile int turn;

static int partner(void *unused)
{
    while (turn != 1) __builtin_ia32_pause();
    turn = 2;
    return 11;
}

static int count(void *unused) { return ++turn; }

int main(void)
{
    unsigned char *stack = map(16 * PAGE, PROT_READ | PROT_WRITE) + 16 * PAGE;
    pid_t stored = 0, child = clone(partner, stack, CLONE_VM | CLONE_PARENT_SETTID | SIGCHLD, NULL, &stored);
    turn = 1;
    while (turn != 2) __builtin_ia32_pause();
    CHECK(stored == child && ending(child) == 11);

    int status;
    child = clone(count, stack, 0, NULL);
    CHECK(waitpid(child, &status, 0) == -1 && errno == ECHILD);
    CHECK(waitpid(child, &status, __WCLONE) == child && WEXITSTATUS(status) == 3 && turn == 2);

    child = clone(count, stack, CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL);
    CHECK(turn == 3 && ending(child) == 3);
    return passed();
}
