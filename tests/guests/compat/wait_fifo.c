// build: gcc -O2 -g -pthread
// A thread that waits to open a FIFO counts as its reader or writer, while another thread computes.
#include "check.h"
#include <sys/stat.h>

static void *open_fifo(void *flags) { return (void *)(long)open("fifo", (long)flags); }

int main(void)
{
    keep_busy();
    CHECK(mkfifo("fifo", 0600) == 0);

    pthread_t reader = spawn(open_fifo, (void *)O_RDONLY);
    int write_end;
    while ((write_end = open("fifo", O_WRONLY | O_NONBLOCK)) < 0) CHECK(errno == ENXIO && usleep(1000) == 0);
    int read_end = (long)join(reader);
    char byte;
    CHECK(write(write_end, "x", 1) == 1 && read(read_end, &byte, 1) == 1);
    CHECK(close(read_end) == 0 && close(write_end) == 0);

    pthread_t writer = spawn(open_fifo, (void *)O_WRONLY);
    CHECK(open("fifo", O_RDONLY) >= 0 && (long)join(writer) >= 0);
    CHECK(unlink("fifo") == 0);
    return passed();
}
