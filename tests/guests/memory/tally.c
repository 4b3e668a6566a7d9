// build: gcc -O1 -g -pthread
// Two threads count the odd numbers of a range, each in its own slot.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#ifndef ROUNDS
#define ROUNDS 1000000
#endif
#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif

struct slot {
    _Alignas(ALIGNMENT) atomic_long odd;
};
static _Alignas(64) struct slot slots[2];

static void *count_odd(void *argument) {
    struct slot *slot = argument;
    for (long n = 0; n < ROUNDS; n++)
        slot->odd += n & 1;
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count_odd, &slots[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", slots[0].odd + slots[1].odd);
}
