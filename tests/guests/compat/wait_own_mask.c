// build: gcc -O2 -g -pthread
// The mask that a wait is given holds a signal back for the whole of the wait, and no longer.
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static volatile sig_atomic_t got_held, got_open;
static sigset_t held;

static void note(int number, siginfo_t *info, void *context) { *(number == SIGUSR1 ? &got_held : &got_open) = 1; }

static int in_ppoll(void) { return ppoll(NULL, 0, NULL, &held); }
static int in_pselect(void) { return pselect(0, NULL, NULL, NULL, NULL, &held); }
static int in_epoll(void) { return epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &held); }
static int in_sigsuspend(void) { return sigsuspend(&held); }

static void check_wait(int (*wait)(void))
{
    got_held = got_open = 0;
    pid_t child = fork();
    if (child == 0) {
        let_others_block();
        kill(getppid(), SIGUSR1);
        usleep(50000);
        _exit(kill(getppid(), SIGUSR2));
    }
    CHECK(wait() == -1 && errno == EINTR && got_open);
    CHECK(ending(child) == 0 && got_held);
}

int main(void)
{
    sigaddset(&held, SIGUSR1);
    handle(SIGUSR1, note, 0);
    handle(SIGUSR2, note, 0);
    check_wait(in_ppoll);
    check_wait(in_pselect);
    check_wait(in_epoll);
    check_wait(in_sigsuspend);
    return passed();
}
