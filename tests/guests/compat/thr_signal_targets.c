// build: gcc -O2 -g -pthread
// Checks which thread gets a signal: the one named, the only one that accepts it, one in sigwait, and all for setgid.
#include "check.h"

static volatile pid_t handled_by, sleeper_id;
static volatile int finished;

static void note(int number, siginfo_t *info, void *context) { handled_by = gettid(); }

static void *sleeper(void *unused)
{
    mask(SIG_UNBLOCK, SIGUSR1);
    sleeper_id = gettid();
    while (!finished) usleep(500);
    return NULL;
}

static void *receiver(void *set)
{
    int number = 0;
    sigwait(set, &number);
    return (void *)(long)number;
}

static void await_handler(void)
{
    while (!handled_by) sched_yield();
    CHECK(handled_by == sleeper_id);
    handled_by = 0;
}

int main(void)
{
    handle(SIGUSR1, note, 0);
    mask(SIG_BLOCK, SIGUSR1);
    sigset_t other = mask(SIG_BLOCK, SIGUSR2);
    pthread_t sleeping = spawn(sleeper, NULL), receiving = spawn(receiver, &other);
    while (!sleeper_id) sched_yield();
    for (int round = 0; round < 10; round++) {
        pthread_kill(sleeping, SIGUSR1);
        await_handler();
        kill(getpid(), SIGUSR1);
        await_handler();
    }
    CHECK(setgid(getgid()) == 0);
    kill(getpid(), SIGUSR2);
    CHECK(join(receiving) == (void *)SIGUSR2);
    finished = 1;
    join(sleeping);
    return passed();
}
