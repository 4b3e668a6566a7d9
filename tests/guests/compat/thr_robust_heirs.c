// build: gcc -O2 -g -pthread
// A robust mutex passes from one waiter to the next, although each ends while it holds it.
#include "check.h"

static pthread_mutex_t mutex;

static void *take_and_end(void *unused)
{
    long result = pthread_mutex_lock(&mutex);
    CHECK(result == 0 || pthread_mutex_consistent(&mutex) == 0);
    return (void *)result;
}

static void check_protocol(int protocol)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kind, protocol);
    CHECK(pthread_mutex_init(&mutex, &kind) == 0 && pthread_mutex_lock(&mutex) == 0);
    pthread_t heirs[3];
    for (int i = 0; i < 3; i++) heirs[i] = spawn(take_and_end, NULL);
    let_others_block();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    long sum = 0;
    for (int i = 0; i < 3; i++) sum += (long)join(heirs[i]);
    CHECK(sum == 2 * EOWNERDEAD);
}

int main(void)
{
    check_protocol(PTHREAD_PRIO_NONE);
    check_protocol(PTHREAD_PRIO_INHERIT);
    return passed();
}
