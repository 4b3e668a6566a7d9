// build: gcc -O2 -g -pthread
// Checks posix_spawn with file actions and attributes, its errors, system, popen, and exec of a descriptor.
#include "check.h"
#include <spawn.h>
#include <sys/sendfile.h>

int main(int argc, char **argv)
{
    if (argc > 1) return printf("%s %d", argv[1], getpgrp() == getpid());
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    CHECK(posix_spawn(&child, argv[0], &actions, &attributes, (char *[]){"other name", "spawned", NULL}, NULL) == 0);
    char text[32] = "";
    CHECK(read(ends[0], text, 31) == 9 && !strcmp(text, "spawned 1") && ending(child) == 9);
    CHECK(posix_spawnp(&child, "no-such-program", NULL, NULL, argv, environ) == ENOENT);

    CHECK(WEXITSTATUS(system("exit 3")) == 3);
    FILE *output = popen("echo abc | tr a-c x-z", "r");
    CHECK(fgets(text, 32, output) && !strcmp(text, "xyz\n") && pclose(output) == 0);

    int copy = memfd_create("copy", MFD_CLOEXEC);
    CHECK(sendfile(copy, open(argv[0], O_RDONLY), NULL, 1 << 30) > 0);
    if ((child = fork()) == 0) _exit(fexecve(copy, (char *[]){"copy", "from memory", NULL}, environ));
    CHECK(ending(child) == 13);
    return passed();
}
