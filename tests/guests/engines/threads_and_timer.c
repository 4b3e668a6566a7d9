// build: gcc -O2 -g -pthread -static
// Three threads race for a counter and a lock, while a timer interrupts them. Prints the order in which things happened.
#include "check.h"

static volatile unsigned long order, ticks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void tick(int number, siginfo_t *info, void *context)
{
    ticks = ticks * 31 + ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

static void *race(void *name)
{
    for (int i = 0; i < 300; i++) {
        pthread_mutex_lock(&lock);
        order = order * 31 + (long)name;
        if (i % 64 == 0) sched_yield();
        pthread_mutex_unlock(&lock);
        if (i % 100 == 0) usleep(5);
    }
    return NULL;
}

int main(void)
{
    handle(SIGALRM, tick, SA_RESTART);
    ualarm(17, 17);
    pthread_t first = spawn(race, (void *)1), second = spawn(race, (void *)2);
    race((void *)3);
    join(first), join(second);
    ualarm(0, 0);
    printf("%lx %lx %ld\n", order, ticks, nanoseconds(CLOCK_MONOTONIC));
}
