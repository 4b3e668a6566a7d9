// build: gcc -O2 -g -pthread
// Checks that blocking transfers larger than any buffer come back whole, between threads, and that timeouts expire.
#include "check.h"
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { SIZE = 8 << 20 };
static char sent[SIZE], received[SIZE];
static struct sockaddr_in address = {AF_INET};

static void *client(void *unused)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct iovec halves[] = {{sent, 12345}, {sent + 12345, SIZE - 12345}};
    CHECK(connect(fd, (void *)&address, sizeof address) == 0 && send(fd, sent, SIZE, 0) == SIZE);
    CHECK(writev(fd, halves, 2) == SIZE && halves[0].iov_len == 12345);
    CHECK(sendmsg(fd, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0) == SIZE);
    return NULL;
}

int main(void)
{
    for (int i = 0; i < SIZE; i += 97) sent[i] = i;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t length = sizeof address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    CHECK(bind(listener, (void *)&address, length) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void *)&address, &length) == 0);
    pthread_t thread = spawn(client, NULL);
    int fd = accept(listener, NULL, NULL);
    for (int i = 0; i < 3; i++) CHECK(recv(fd, received, SIZE, MSG_WAITALL) == SIZE && !memcmp(sent, received, SIZE));
    CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval)) == 0);
    long start = nanoseconds(CLOCK_MONOTONIC);
    CHECK(read(fd, received, 1) == -1 && errno == EAGAIN && nanoseconds(CLOCK_MONOTONIC) - start >= 10 * MILLISECOND);
    join(thread);
    return passed();
}
