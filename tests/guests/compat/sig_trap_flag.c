// build: gcc -O2 -g -pthread -mno-red-zone
// Checks a program that single-steps itself with the trap flag.
#include "check.h"

static volatile long steps[8], count;

static void note(int number, siginfo_t *info, void *context)
{
    if (count < 8) steps[count] = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    count++;
}

int main(void)
{
    long start;
    handle(SIGTRAP, note, 0);
    __asm__ volatile("lea 1f(%%rip), %0; pushf; orl $0x100, (%%rsp); popf\n"
                     "1: nop; jmp 2f; nop; 2: pushf; andl $~0x100, (%%rsp); popf"
                     : "=r"(start) : : "cc", "memory");
    for (int i = 0; i < count && i < 8; i++) printf("stopped at +%ld\n", steps[i] - start);
    CHECK(count == 5);
    return passed();
}
