// build: gcc -O2 -g -pthread
// `together N` runs N threads at once, and `in-turn N` one after the other. Thread i, from 1, spins for i rounds.
// `leader` and `exec` end the first thread early.
#include "check.h"

SPINNER(spin);
static pthread_barrier_t all_started;

static void *work(void *rounds)
{
    pthread_barrier_wait(&all_started);
    spin((long)rounds);
    return NULL;
}

static void *outlive(void *leader)
{
    join((pthread_t)leader);
    spin(500);
    return NULL;
}

static void *replace(void *program)
{
    spin(500);
    execl(program, program, "in-turn", "1", NULL);
    abort();
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "leader")) spawn(outlive, (void *)pthread_self()), pthread_exit(NULL);
    if (!strcmp(argv[1], "exec")) join(spawn(replace, argv[0]));
    long count = atol(argv[2]), is_together = !strcmp(argv[1], "together");
    pthread_t threads[count];
    pthread_barrier_init(&all_started, NULL, is_together ? count : 1);
    for (long i = 0; i < count; i++) {
        threads[i] = spawn(work, (void *)(i + 1));
        if (!is_together) join(threads[i]);
    }
    for (long i = 0; is_together && i < count; i++) join(threads[i]);
    return passed();
}
