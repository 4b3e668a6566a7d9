// build: gcc -O2 -g -pthread
// Checks that an ignored SIGCHLD reaps children and interrupts no wait, and that a handler learns how a child ended.
#include "check.h"
#include <sys/epoll.h>

static volatile int code, status;

static void note(int number, siginfo_t *info, void *context) { code = info->si_code, status = info->si_status; }

static pid_t child_ending_by(int number)
{
    pid_t child = fork();
    if (child == 0) _exit(usleep(2000) + raise(number));
    return child;
}

int main(void)
{
    pid_t child = child_ending_by(0);
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 30) == 0 && ending(child) == 0);
    signal(SIGCHLD, SIG_IGN);
    for (int i = 0; i < 3; i++) child_ending_by(0);
    CHECK(usleep(10000) == 0 && wait(NULL) == -1 && errno == ECHILD);
    handle(SIGCHLD, note, SA_RESTART);
    CHECK(ending(child_ending_by(SIGKILL)) == -SIGKILL);
    while (!code) sched_yield();
    CHECK(code == CLD_KILLED && status == SIGKILL);
    return passed();
}
