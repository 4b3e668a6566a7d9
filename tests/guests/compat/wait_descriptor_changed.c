// build: gcc -O2 -g -pthread
// A thread that waits in read stays with its pipe, whatever happens to the descriptor's number meanwhile.
#include "check.h"

static int first[2], second[2];
static char received[4];

static void *read_first(void *unused) { return (void *)read(first[0], received, 3); }

static void check_after(void (*change)(void))
{
    char own[3];
    CHECK(pipe(first) == 0 && pipe(second) == 0);
    pthread_t reader = spawn(read_first, NULL);
    let_others_block();
    change();
    CHECK(write(second[1], "new", 3) == 3);
    usleep(10000);
    CHECK(write(first[1], "old", 3) == 3);
    CHECK((long)join(reader) == 3 && !strcmp(received, "old"));
    CHECK(read(second[0], own, 3) == 3);
}

static void close_it(void) { CHECK(close(first[0]) == 0); }

static void replace_it(void) { CHECK(dup2(second[0], first[0]) == first[0]); }

int main(void)
{
    keep_busy();
    check_after(close_it);
    check_after(replace_it);
    return passed();
}
