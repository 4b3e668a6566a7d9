// build: gcc -O2 -g -pthread
// MSG_WAITALL gathers the pieces of a stream, and has no effect on datagrams.
#include "check.h"
#include <sys/socket.h>

static int ends[2];

static void *send_in_pieces(void *unused)
{
    for (int i = 0; i < 3; i++) CHECK(usleep(2000) == 0 && send(ends[0], &"abcdefghijkl"[4 * i], 4, 0) == 4);
    return NULL;
}

static long receive_ten(int type)
{
    char bytes[10];
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
    pthread_t sender = spawn(send_in_pieces, NULL);
    long count = recv(ends[1], bytes, sizeof bytes, MSG_WAITALL);
    join(sender);
    CHECK(count > 0 && !memcmp(bytes, "abcdefghij", count));
    return count;
}

int main(void)
{
    keep_busy();
    CHECK(receive_ten(SOCK_STREAM) == 10);
    CHECK(receive_ten(SOCK_DGRAM) == 4);
    return passed();
}
