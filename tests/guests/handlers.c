// build: gcc -O2 -g -pthread
// A timer interrupts `interrupted`, and a fault is retried in the middle of `faulting`. With an argument, it goes on
// until 20 ticks have interrupted that function. Prints the ticks, those interruptions, and the function's runs.
#include "check.h"

SPINNER(interrupted);
SPINNER(in_handler);
static volatile int ticks, interruptions;

// Six instructions, of which the third reads the argument.
void faulting(void *page);
__asm__(".text\n.type faulting, @function\nfaulting: nop; nop; mov (%rdi), %rax; nop; nop; ret\n.size faulting, . - faulting");

static void on_tick(int number, siginfo_t *info, void *context)
{
    const int SPINNER_SIZE = 7;
    in_handler(10);
    ticks++;
    interruptions += (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (uintptr_t)interrupted < SPINNER_SIZE;
}

static void on_fault(int number, siginfo_t *info, void *context) { CHECK(mprotect(info->si_addr, PAGE, PROT_READ) == 0); }

int main(int argc, char **argv)
{
    int runs = 1;
    handle(SIGALRM, on_tick, 0);
    handle(SIGSEGV, on_fault, 0);
    ualarm(1000, 1000);
    interrupted(10250000);
    // On the real clock, the ticks may all have come before or after.
    for (; argc > 1 && interruptions < 20; runs++) interrupted(10250000);
    ualarm(0, 0);
    faulting(map(PAGE, PROT_NONE));
    printf("%d %d %d\n", ticks, interruptions, runs);
}
