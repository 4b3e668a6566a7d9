// build: gcc -O2 -g -pthread
// Checks calls that swap the signal mask while they wait: ppoll, pselect, epoll_pwait, sigsuspend and sigtimedwait.
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>

static volatile int handled;

static void note(int number, siginfo_t *info, void *context) { handled++; }

static int wait_unmasked(int kind)
{
    sigset_t none;
    sigemptyset(&none);
    struct timespec limit = {100, 0};
    if (kind == 0) return ppoll(NULL, 0, &limit, &none);
    if (kind == 1) return pselect(0, NULL, NULL, NULL, &limit, &none);
    if (kind == 2) return epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &none);
    return sigsuspend(&none);
}

static void *signal_later(void *thread)
{
    usleep(2000);
    return (void *)(long)pthread_kill(*(pthread_t *)thread, SIGALRM);
}

int main(void)
{
    handle(SIGALRM, note, SA_RESTART);
    sigset_t alarm_only = mask(SIG_BLOCK, SIGALRM), now;
    pthread_t self = pthread_self();
    for (int round = 0; round < 12; round++) {
        if (round / 4 == 0) raise(SIGALRM);
        if (round / 4 == 1) ualarm(2000, 0);
        if (round / 4 == 2) pthread_detach(spawn(signal_later, &self));
        CHECK(handled == round && wait_unmasked(round % 4) == -1 && errno == EINTR && handled == round + 1);
        CHECK(sigprocmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGALRM));
    }
    CHECK(sigtimedwait(&alarm_only, NULL, &(struct timespec){0, MILLISECOND}) == -1 && errno == EAGAIN);
    ualarm(2000, 0);
    CHECK(sigtimedwait(&alarm_only, NULL, &(struct timespec){100, 0}) == SIGALRM && handled == 12);
    return passed();
}
