// build: gcc -O2 -g -pthread
// An id names the same process, thread or group in every call that takes or gives one.
#include "check.h"
#include <sys/signalfd.h>
#include <sys/socket.h>

static long number_in(const char *path, const char *format)
{
    long number = 0;
    char line[500];
    FILE *file = fopen(path, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file) && sscanf(line, format, &number) != 1) {}
    fclose(file);
    return number;
}

static void *check_thread(void *unused)
{
    char path[64];
    sprintf(path, "/proc/%d/task/%d/status", getpid(), gettid());
    CHECK(number_in(path, "Pid: %ld") == gettid() && number_in(path, "Tgid: %ld") == getpid());
    sigset_t set = mask(SIG_BLOCK, SIGUSR2);
    siginfo_t info;
    CHECK(tgkill(getpid(), gettid(), SIGUSR2) == 0 && sigwaitinfo(&set, &info) == SIGUSR2 && info.si_pid == getpid());
    return NULL;
}

static void check_sockets(void)
{
    int ends[2];
    struct ucred peer;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(getsockopt(ends[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.pid == getpid());
    CHECK(fcntl(ends[0], F_SETOWN, getpid()) == 0 && fcntl(ends[0], F_GETOWN) == getpid());
}

static void check_child(void)
{
    sigset_t set = mask(SIG_BLOCK, SIGUSR1);
    int signals = signalfd(-1, &set, 0);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        CHECK(getppid() == parent && setpgid(0, 0) == 0 && kill(parent, SIGUSR1) == 0);
        _exit(pause());
    }
    struct signalfd_siginfo sent;
    CHECK(read(signals, &sent, sizeof sent) == sizeof sent && (pid_t)sent.ssi_pid == child);
    CHECK(getpgid(child) == child && getsid(child) == getsid(0) && killpg(child, SIGTERM) == 0);
    siginfo_t info;
    CHECK(waitid(P_PGID, child, &info, WEXITED) == 0 && info.si_pid == child && info.si_status == SIGTERM);
}

int main(void)
{
    char link[32] = "";
    CHECK(readlink("/proc/self", link, sizeof link - 1) > 0 && atoi(link) == getpid());
    CHECK(number_in("/proc/self/stat", "%ld") == getpid() && gettid() == getpid());
    join(spawn(check_thread, NULL));
    check_sockets();
    check_child();
    return passed();
}
