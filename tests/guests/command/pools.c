// build: gcc -O1 -g -pthread
// Measured functions whose work is done elsewhere, or whose length follows the clock. The argument chooses one.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 100000
#endif

// Executes two instructions for each round, and one to return.
__attribute__((naked, noipa)) static void spin(long rounds) { __asm__("1: dec %rdi; jnz 1b; ret"); }

static int requests[2], answers[2];

// Does one job for each of three requests, of which only the second is measured.
static void *serve(void *unused) {
    for (char job; read(requests[0], &job, 1) == 1 && job;) {
        spin(job * ROUNDS);
        write(answers[1], &job, 1);
    }
    return NULL;
}

static void ask(char job) {
    write(requests[1], &job, 1);
    if (job) read(answers[0], &job, 1);
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *work(void *unused) {
    spin(ROUNDS);
    return NULL;
}

__attribute__((noipa)) static void measured(const char *kind) {
    if (!strcmp(kind, "thread") || !strcmp(kind, "process")) {
        ask(1);
    } else if (!strcmp(kind, "fresh")) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    } else if (!strcmp(kind, "deadline")) {
        for (long end = now() + 5000000; now() < end;) spin(ROUNDS);
    } else if (!strcmp(kind, "timed")) {
        for (int i = 0; i < 3; i++) now(), spin(ROUNDS);
    } else {
        spin(ROUNDS);
    }
}

int main(int count, char **words) {
    const char *kind = words[1];
    pthread_t thread;
    pipe(requests), pipe(answers);
    if (!strcmp(kind, "thread") || !strcmp(kind, "process")) {
        if (!strcmp(kind, "thread")) pthread_create(&thread, NULL, serve, NULL);
        else if (!fork()) serve(NULL), exit(0);
        ask(2), measured(kind), ask(4), ask(0);
        wait(NULL);
    } else if (!strcmp(kind, "harness")) {
        for (long end = now() + 5000000; now() < end;) measured(kind);
    } else {
        measured(kind);
    }
}
