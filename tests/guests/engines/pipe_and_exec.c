// build: gcc -O2 -g -pthread -static
// A parent and a child take turns over a pipe, the child execs, and the parent dies of a fault in mid-block.
#include "check.h"

int main(int argc, char **argv)
{
    if (argc > 1) return 3;
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 20; i++) CHECK(write(ends[1], "x", 1) == 1 && sched_yield() == 0);
        execl(argv[0], argv[0], "again", NULL);
    }
    close(ends[1]);
    while (read(ends[0], &byte, 1) == 1) putchar(byte);
    printf("%d\n", ending(child));
    fflush(stdout);
    forbid_core_dumps();
    __asm__ volatile("push %rax; pop %rax; movl $0, 0; push %rax; pop %rax");
}
