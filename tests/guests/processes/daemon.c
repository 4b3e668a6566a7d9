// build: gcc -O2 -g -pthread
// Leaves a daemon behind, which works only after its parent has ended and then writes the file `done`.
#include "check.h"

SPINNER(in_daemon);

int main(void)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    if (fork() != 0) return 2;
    CHECK(close(ends[1]) == 0 && daemon(1, 0) == 0 && read(ends[0], &byte, 1) == 0);
    usleep(20000);
    in_daemon(1000);
    return creat("done", 0644) < 0;
}
