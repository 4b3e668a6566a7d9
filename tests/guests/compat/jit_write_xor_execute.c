// build: gcc -O2 -g -pthread
// Checks code that is never writable while it runs: flipped by mprotect, remapped, moved, and changed after fork.
#include "check.h"

static void install(unsigned char *page, int value)
{
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
    write_returning(page, value);
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
}

int main(void)
{
    // The first page jumps to the second, so a stale link between their translations would show.
    unsigned char *first = map(3 * PAGE, PROT_READ | PROT_WRITE), *second = first + PAGE, *third = second + PAGE;
    memcpy(first, "\xe9\xfb\x0f\0\0", 5);
    mprotect(first, PAGE, PROT_READ | PROT_EXEC);
    for (int round = 0; round < 500; round++) {
        install(second, round);
        for (int i = 0; i < 3; i++) CHECK(run_code(first) == round);
    }
    CHECK(mmap(second, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == second);
    install(second, -1);
    install(third, -2);
    CHECK(run_code(first) == -1 && run_code(third) == -2);
    CHECK(mremap(third, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, second) == second && run_code(first) == -2);

    pid_t child = fork();
    if (child == 0) install(second, 7), _exit(run_code(first));
    CHECK(ending(child) == 7 && run_code(first) == -2);
    return passed();
}
