// build: gcc -O2 -g -pthread
// Checks that rounding modes, sticky exceptions and the x87 stack belong to each thread and survive new code and signals.
#include "check.h"
#include <xmmintrin.h>

static void disturb(int number, siginfo_t *info, void *context)
{
    _mm_setcsr(0x1f80);
    __asm__ volatile("fninit");
}

static void *keep(void *argument)
{
    long mode = (long)argument, kept;
    unsigned csr = 0x1f80 | mode << 13 | 1 << mode;
    unsigned short control = 0x37f | mode << 10, found;
    _mm_setcsr(csr);
    __asm__ volatile("fldcw %0; fildq %1" : : "m"(control), "m"(mode));
    for (int i = 0; i < 20; i++) sched_yield(), raise(SIGUSR1);
    __asm__ volatile("fnstcw %0; fistpq %1" : "=m"(found), "=m"(kept));
    CHECK(_mm_getcsr() == csr && found == control && kept == mode);
    return NULL;
}

int main(void)
{
    pthread_t threads[4];
    handle(SIGUSR1, disturb, 0);
    for (long mode = 0; mode < 4; mode++) threads[mode] = spawn(keep, (void *)mode);
    for (int i = 0; i < 4; i++) join(threads[i]);
    return passed();
}
