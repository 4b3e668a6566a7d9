// build: gcc -O2 -g -pthread
// Checks cancellation of threads that read, sleep, wait for a condition or only spin, with their clean-up handlers.
#include "check.h"
#include <semaphore.h>

static sem_t started;
static int ends[2], cleaned;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void clean(void *unused)
{
    cleaned++;
    pthread_mutex_unlock(&lock);
}

static void *victim(void *kind)
{
    char byte;
    pthread_mutex_lock(&lock);
    pthread_cleanup_push(clean, NULL);
    sem_post(&started);
    if ((long)kind == 0) CHECK(read(ends[0], &byte, 1) == 1);
    if ((long)kind == 1) sleep(1000);
    while ((long)kind == 2) pthread_cond_wait(&never, &lock);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) __asm__ volatile("");
    pthread_cleanup_pop(0);
}

int main(void)
{
    CHECK(pipe(ends) == 0 && sem_init(&started, 0, 0) == 0);
    for (long round = 0; round < 8; round++) {
        pthread_t thread = spawn(victim, (void *)(round % 4));
        sem_wait(&started);
        if (round < 4) usleep(2000);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED && cleaned == round + 1);
    }
    return passed();
}
