// build: gcc -O2 -g -pthread
// Works, and then ends as its argument says. `block`, `compute` and `family` print their pids and never end.
#include "check.h"

SPINNER(work);

__attribute__((noreturn)) static void *compute(void *unused)
{
    for (;;) __asm__ volatile("");
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    forbid_core_dumps();
    work(123456);
    if (!strcmp(way, "exit")) _exit(42);
    if (!strcmp(way, "fault")) *(volatile int *)0 = 0;
    if (!strcmp(way, "abort")) abort();
    if (!strcmp(way, "kill")) raise(SIGKILL);
    if (!strcmp(way, "family")) {
        if (fork() == 0) setsid(), printf("child %d\n", getpid()), fflush(stdout), compute(NULL);
        spawn(compute, NULL);
    }
    printf("pid %d\n", getpid());
    fflush(stdout);
    if (!strcmp(way, "compute")) compute(NULL);
    for (;;) pause();
}
