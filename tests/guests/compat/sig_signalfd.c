// build: gcc -O2 -g -pthread
// Checks signalfd: signals from this process, a child, a timer and a child's end, through read and epoll.
#include "check.h"
#include <sys/epoll.h>
#include <sys/signalfd.h>

static struct signalfd_siginfo next(int fd)
{
    struct signalfd_siginfo info;
    CHECK(read(fd, &info, sizeof info) == sizeof info);
    return info;
}

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int fd = signalfd(-1, &all, 0), poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0 && epoll_wait(poller, &event, 1, 1) == 0);

    raise(SIGTRAP);
    struct signalfd_siginfo info = next(fd);
    CHECK(info.ssi_signo == SIGTRAP && info.ssi_code == SI_TKILL);
    ualarm(3000, 0);
    CHECK(epoll_wait(poller, &event, 1, -1) == 1);
    info = next(fd);
    CHECK(info.ssi_signo == SIGALRM && info.ssi_code == SI_KERNEL);

    pid_t child = fork();
    if (child == 0) _exit(usleep(2000) + sigqueue(getppid(), SIGUSR1, (union sigval){42}) + 4);
    info = next(fd);
    CHECK(info.ssi_signo == SIGUSR1 && info.ssi_pid == child && info.ssi_int == 42);
    info = next(fd);
    CHECK(info.ssi_signo == SIGCHLD && info.ssi_code == CLD_EXITED && info.ssi_status == 4 && ending(child) == 4);
    CHECK(epoll_wait(poller, &event, 1, 0) == 0);
    return passed();
}
