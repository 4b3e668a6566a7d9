// build: gcc -O2 -g -pthread
// Timeouts of every kind expire, although the main thread keeps waking and disturbing the threads that wait.
#include "check.h"
#include <linux/aio_abi.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <termios.h>

static const struct timespec TENTH = {0, 100 * MILLISECOND};
static int finished;

static int timed_socket(void)
{
    int ends[2];
    struct timeval tenth = {0, 100000};
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &tenth, sizeof tenth) == 0);
    return ends[0];
}

static void on_socket(void)
{
    char byte;
    CHECK(recv(timed_socket(), &byte, 1, 0) == -1 && errno == EAGAIN);
}

static void on_several_messages(void)
{
    char byte;
    struct iovec buffer = {&byte, 1};
    struct mmsghdr messages[2] = {{{.msg_iov = &buffer, .msg_iovlen = 1}}, {{.msg_iov = &buffer, .msg_iovlen = 1}}};
    CHECK(recvmmsg(timed_socket(), messages, 2, 0, NULL) == -1 && errno == EAGAIN);
}

static void on_asynchronous_input(void)
{
    aio_context_t context = 0;
    struct io_event event;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, &TENTH) == 0);
}

static void on_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(master) == 0);
    int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    struct termios modes;
    char byte;
    CHECK(tcgetattr(terminal, &modes) == 0);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 0;
    modes.c_cc[VTIME] = 1;
    CHECK(tcsetattr(terminal, TCSANOW, &modes) == 0 && read(terminal, &byte, 1) == 0);
}

static void on_semaphore(void)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    CHECK(semtimedop(id, &(struct sembuf){0, -1, 0}, 1, &TENTH) == -1 && errno == EAGAIN);
    CHECK(semctl(id, 0, IPC_RMID) == 0);
}

// Unlike the other calls, select takes a fraction of a whole second or more.
static void on_select(void) { CHECK(syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){0, 1000000}) == 0); }

static void *timed(void *wait)
{
    long start = nanoseconds(CLOCK_MONOTONIC);
    ((void (*)(void))wait)();
    CHECK(nanoseconds(CLOCK_MONOTONIC) - start >= 90 * MILLISECOND);
    __atomic_fetch_add(&finished, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

int main(void)
{
    void (*waits[])(void) = {on_socket, on_several_messages, on_asynchronous_input, on_terminal, on_semaphore, on_select};
    const int count = sizeof waits / sizeof *waits;
    for (int i = 0; i < count; i++) spawn(timed, waits[i]);
    for (int ticks = 0; __atomic_load_n(&finished, __ATOMIC_SEQ_CST) < count; ticks++) {
        CHECK(ticks < 1000 && close(open("/dev/null", O_WRONLY)) == 0);
        usleep(10000);
    }
    return passed();
}
