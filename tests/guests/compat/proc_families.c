// build: gcc -O2 -g -pthread
// Checks sessions, signals to a group, adoption of an orphan, the parent-death signal, and waiting through a pidfd.
#include "check.h"
#include <poll.h>
#include <sys/prctl.h>

static int ready[2];

static void announce_and_pause(void)
{
    pid_t self = getpid();
    CHECK(write(ready[1], &self, sizeof self) == sizeof self);
    for (;;) pause();
}

static pid_t announced(void)
{
    pid_t pid;
    CHECK(read(ready[0], &pid, sizeof pid) == sizeof pid);
    return pid;
}

int main(void)
{
    CHECK(pipe(ready) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(setsid() == getpid() && fork() >= 0);
        announce_and_pause();
    }
    pid_t grandchild = announced() + announced() - child;
    CHECK(getsid(grandchild) == child && kill(-child, SIGTERM) == 0);
    CHECK(ending(child) == -SIGTERM && ending(grandchild) == -SIGTERM);

    if ((child = fork()) == 0) {
        if (fork() == 0) prctl(PR_SET_PDEATHSIG, SIGHUP), announce_and_pause();
        for (;;) __asm__ volatile("");
    }
    grandchild = announced();
    struct pollfd watch = {syscall(SYS_pidfd_open, child, 0), POLLIN};
    CHECK(poll(&watch, 1, 1) == 0 && syscall(SYS_pidfd_send_signal, watch.fd, SIGKILL, NULL, 0) == 0);
    siginfo_t info;
    CHECK(poll(&watch, 1, -1) == 1 && waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0 && info.si_status == SIGKILL);
    CHECK(ending(child) == -SIGKILL && ending(grandchild) == -SIGHUP);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    return passed();
}
