// build: gcc -O2 -g -pthread
// Checks that a process with no free descriptor, no right to grow a file and little address space can fork and exec.
#include "check.h"

// Only the soft limit: docs/limits.md says why.
static void limit(int resource, long value)
{
    struct rlimit limits;
    CHECK(getrlimit(resource, &limits) == 0 && setrlimit(resource, &(struct rlimit){value, limits.rlim_max}) == 0);
}

static void *echo(void *argument) { return argument; }

int main(int argc, char **argv)
{
    if (argc > 1) return 4;
    pid_t child = fork();
    if (child == 0) {
        limit(RLIMIT_FSIZE, 0);
        limit(RLIMIT_AS, 1L << 30);
        limit(RLIMIT_NOFILE, 16);
        while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) {}
        CHECK(errno == EMFILE && join(spawn(echo, echo)) == echo);
        if ((child = fork()) == 0) _exit(3);
        CHECK(ending(child) == 3);
        execl(argv[0], argv[0], "again", NULL);
    }
    CHECK(ending(child) == 4);
    return passed();
}
