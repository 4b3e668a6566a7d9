// build: gcc -O2 -g -pthread
// Each POSIX timer queues a signal of its own, and a timer of CPU time interrupts the thread that uses it.
#include "check.h"
#include <sys/time.h>

static __thread int is_worker;
static volatile int hits[2];

static void count_hit(int number, siginfo_t *info, void *context) { hits[is_worker]++; }

static void *work(void *unused)
{
    is_worker = 1;
    while (hits[0] + hits[1] < 10) {}
    return NULL;
}

int main(void)
{
    sigset_t set = mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 3; i++) {
        timer_t timer;
        CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN}, &timer) == 0);
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, MILLISECOND}}, NULL) == 0);
    }
    let_others_block();
    int queued = 0;
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) queued++;
    CHECK(queued == 3);

    handle(SIGPROF, count_hit, 0);
    pthread_t worker = spawn(work, NULL);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL) == 0);
    join(worker);
    CHECK(hits[1] > hits[0]);
    return passed();
}
