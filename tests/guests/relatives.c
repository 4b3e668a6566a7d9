// build: gcc -O2 -g
// Is built twice, with different values of MARK, so that two programs have different code at the same address.
// With arguments it runs those programs. Without, it prints its mark and saves the start of its translated code.
#include "check.h"

static DISTINCT unsigned long mark(void) { return MARK; }

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pid_t child = vfork();
        if (child == 0) _exit(execl(argv[i], "relative", NULL));
        CHECK(ending(child) == 0);
    }
    if (argc > 1) return 0;
    printf("%lx\n", mark());
    long size = 1 << 20;
    CHECK(write(creat("translated", 0600), (char *)ARENA + (16 << 20), size) == size);
}
