// build: gcc -O1 -g -pthread
// Four threads count, in the way that the argument names.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifndef ROUNDS
#define ROUNDS 300000
#endif

static _Alignas(64) volatile long counters[64];
static _Alignas(64) pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *count(void *counter) {
    for (int i = 0; i < ROUNDS; i++)
        __atomic_fetch_add((long *)counter, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void *only_read(void *counter) {
    for (int i = 0; i < ROUNDS; i++)
        (void)*(volatile long *)counter;
    return NULL;
}

static void *count_under_lock(void *counter) {
    for (int i = 0; i < ROUNDS / 10; i++) {
        pthread_mutex_lock(&mutex);
        ++*(volatile long *)counter;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

#define IS(way) (strcmp(argv[1], way) == 0)

int main(int argc, char **argv) {
    // "packed", "serial", "reading" and "heap" have all four counters in one line.
    int step = IS("padded") || IS("locked") ? 16 : IS("same") ? 0 : 1;
    volatile long *first = IS("heap") ? aligned_alloc(64, 64) : counters;
    void *(*work)(void *) = IS("reading") ? only_read : IS("locked") ? count_under_lock : count;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        pthread_create(&threads[i], NULL, work, (void *)(first + i * step));
        if (IS("serial"))
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < 4 && !IS("serial"); i++)
        pthread_join(threads[i], NULL);
}
