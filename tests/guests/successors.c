// build: gcc -O2 -g -static
// Runs itself again and again, so that each process inherits the translations of the one before. They map other code
// at the same address. The files `1` and `2` each hold a function that returns that number.
#include "check.h"

#define PLACE ((void *)0x50000000)

// A byte of the arena that rgrind neither uses nor clears.
static volatile char *const uses = (char *)ARENA + (400 << 10);

static int successor(const char *how)
{
    char earlier = '0' + (*uses)++ % 10;
    CHECK(write(2, &earlier, 1) == 1);
    if (how[0] != '-') {
        int file = open((char[]){how[0], 0}, O_RDONLY);
        CHECK(mmap(PLACE, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0) == PLACE);
    }
    if (how[1] == 'w') {
        CHECK(mprotect(PLACE, PAGE, PROT_READ | PROT_WRITE) == 0);
        write_returning(PLACE, 7);
        CHECK(mprotect(PLACE, PAGE, PROT_READ | PROT_EXEC) == 0);
    }
    return run_code(PLACE);
}

static int run(char *program, char *how)
{
    pid_t child = vfork();
    if (child == 0) _exit(execl(program, program, how, NULL));
    return ending(child);
}

int main(int argc, char **argv)
{
    if (argc > 1) return successor(argv[1]);
    forbid_core_dumps();
    CHECK(run(argv[0], "1") == 1);
    CHECK(run(argv[0], "1") == 1);
    CHECK(run(argv[0], "2") == 2);
    CHECK(run(argv[0], "2w") == 7);
    CHECK(run(argv[0], "2") == 2);
    CHECK(rename("1", "2") == 0 && run(argv[0], "2") == 1);
    CHECK(run(argv[0], "-") == -SIGSEGV);
    CHECK(run(argv[0], "2") == 1);
    return passed();
}
