// build: gcc -O2 -g -pthread
// Checks the signal, code and address for calls to null, to unmapped and kernel addresses, and to data.
#include "check.h"
#include <setjmp.h>

static sigjmp_buf back;
static void *volatile target;

static void report(int number, siginfo_t *info, void *context)
{
    greg_t rip = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    printf("signal %d, code %d, at the target: %d %d\n", number, info->si_code, info->si_addr == target, rip == (greg_t)target);
    siglongjmp(back, 1);
}

int main(void)
{
    unsigned char *unmapped = map(PAGE, PROT_NONE), *data = map(PAGE, PROT_READ | PROT_WRITE);
    write_returning(data, 1);
    munmap(unmapped, PAGE);
    void *targets[] = {NULL, (void *)1, unmapped, data, (void *)0xffff800000001000};
    handle(SIGSEGV, report, 0);
    for (volatile int i = 0; i < 10; i++) {
        target = targets[i % 5];
        if (!sigsetjmp(back, 1)) printf("returned %d\n", run_code(target));
    }
    return passed();
}
