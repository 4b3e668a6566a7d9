// build: gcc -O2 -g -pthread
// Starts one child by the method named, between two spins. A child that execs gets the arguments after the method.
#include "check.h"
#include <spawn.h>

SPINNER(before_child);
SPINNER(in_child);
SPINNER(after_exec);
SPINNER(after_child);

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "replaced")) return after_exec(4000), 6;
    pid_t child;
    before_child(1000);
    if (!strcmp(argv[1], "spawn")) {
        CHECK(posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) == 0);
    } else if ((child = strcmp(argv[1], "vfork") ? fork() : vfork()) == 0) {
        in_child(2000);
        if (argc > 2) execv(argv[2], argv + 2);
        _exit(5);
    }
    printf("%d\n", ending(child));
    after_child(3000);
}
