// build: gcc -O2 -g -pthread
// The first process of a PID namespace takes the others with it, can die of a fault, and has working timers and locks.
#include "check.h"
#include <sched.h>

static pthread_mutex_t mutex;
static volatile int has_rung;

static int leave_a_child(void) { return fork() == 0 ? pause() : 7; }

static int fault(void) { return *(volatile int *)map(PAGE, PROT_NONE); }

static void ring(int number, siginfo_t *info, void *context) { has_rung = 1; }

static void *lock_and_unlock(void *unused) { return (void *)(long)(pthread_mutex_lock(&mutex) || pthread_mutex_unlock(&mutex)); }

static int use_inner_ids(void)
{
    CHECK(getpid() == 1);
    handle(SIGALRM, ring, 0);
    ualarm(1000, 0);
    while (!has_rung) usleep(1000);

    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    CHECK(pthread_mutex_init(&mutex, &kind) == 0 && pthread_mutex_lock(&mutex) == 0);
    pthread_t second = spawn(lock_and_unlock, NULL);
    usleep(50000);
    CHECK(pthread_mutex_unlock(&mutex) == 0 && join(second) == NULL);
    return 0;
}

static void check_first_process(int (*body)(void), int expected)
{
    pid_t outer = fork();
    if (outer == 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) say("the host refuses namespaces"), _exit(0);
        pid_t first = fork();
        if (first == 0) _exit(body());
        CHECK(ending(first) == expected);
        _exit(0);
    }
    CHECK(ending(outer) == 0);
}

int main(void)
{
    forbid_core_dumps();
    check_first_process(leave_a_child, 7);
    check_first_process(fault, -SIGSEGV);
    check_first_process(use_inner_ids, 0);
    return passed();
}
