// build: gcc -O1 -g -pthread
// `often WHAT N` asks one thing of the kernel N times.
#include "check.h"
#include <x86intrin.h>

static volatile long sink;
static int there[2], back[2];

static void note(int number) { sink += number; }

static void *nothing(void *unused) { return unused; }

static void *answer(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;) CHECK(write(back[1], &byte, 1) == 1);
    return unused;
}

static void send_and_receive(int to)
{
    char byte = 0;
    CHECK(write(to, &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}

static void touch_and_unmap(unsigned char *block)
{
    *block = 1;
    CHECK(munmap(block, 2 * PAGE) == 0);
}

static void make_child(void)
{
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(ending(child) == 0);
}

int main(int argc, char **argv)
{
#define IS(name) !strcmp(argv[1], name)
#define OFTEN(name) if (IS(name)) for (long i = 0, rounds = atol(argv[2]); i < rounds; i++)
    signal(SIGUSR1, note);
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    if (IS("io") || IS("echo")) spawn(answer, NULL);

    OFTEN("clock") sink += nanoseconds(CLOCK_MONOTONIC);
    OFTEN("rdtsc") sink += __rdtsc();
    OFTEN("signal") raise(SIGUSR1);
    OFTEN("io") send_and_receive(back[1]);
    OFTEN("echo") send_and_receive(there[1]);
    OFTEN("thread") join(spawn(nothing, NULL));
    OFTEN("maps") map(PAGE, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE);
    OFTEN("remap") touch_and_unmap(map(2 * PAGE, PROT_READ | PROT_WRITE));
    OFTEN("fork") make_child();
}
