// build: gcc -O2 -g -pthread
// A timer interrupts `interrupted`, and a fault is retried in the middle of `faulting`. Prints the number of ticks.
#include "check.h"

SPINNER(interrupted);
SPINNER(in_handler);
static volatile int ticks;

// Six instructions, of which the third reads the argument.
void faulting(void *page);
__asm__(".text\n.type faulting, @function\nfaulting: nop; nop; mov (%rdi), %rax; nop; nop; ret\n.size faulting, . - faulting");

static void on_tick(int number, siginfo_t *info, void *context) { in_handler(10), ticks++; }

static void on_fault(int number, siginfo_t *info, void *context) { CHECK(mprotect(info->si_addr, PAGE, PROT_READ) == 0); }

int main(void)
{
    handle(SIGALRM, on_tick, 0);
    handle(SIGSEGV, on_fault, 0);
    ualarm(1000, 1000);
    interrupted(10250000);
    ualarm(0, 0);
    faulting(map(PAGE, PROT_NONE));
    printf("%d\n", ticks);
}
