// build: gcc -O2 -g -pthread
// Two processes take two record locks in opposite orders. The kernel refuses whichever wait comes second.
#include "check.h"

static int file;

static int lock(int byte, int type)
{
    return fcntl(file, F_SETLKW, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) ? errno : 0;
}

int main(void)
{
    int ready[2];
    char byte;
    file = fileno(tmpfile());
    CHECK(pipe(ready) == 0 && lock(0, F_WRLCK) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(lock(1, F_WRLCK) == 0 && write(ready[1], "x", 1) == 1);
        _exit(lock(0, F_WRLCK));
    }
    keep_busy();
    CHECK(read(ready[0], &byte, 1) == 1);
    struct flock holder = {.l_type = F_WRLCK, .l_start = 1, .l_len = 1};
    CHECK(fcntl(file, F_GETLK, &holder) == 0 && holder.l_pid == child);

    int own = lock(1, F_WRLCK);
    CHECK(lock(0, F_UNLCK) == 0);
    CHECK(own + ending(child) == EDEADLK);
    return passed();
}
