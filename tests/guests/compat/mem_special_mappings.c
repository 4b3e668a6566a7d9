// build: gcc -O2 -g -pthread
// Shared mappings of /dev/zero are separate memory, and a mapping of huge pages takes whole ones.
#include "check.h"
#include <semaphore.h>

static sem_t *new_semaphore(void)
{
    sem_t *semaphore = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, open("/dev/zero", O_RDWR), 0);
    CHECK(semaphore != MAP_FAILED && sem_init(semaphore, 1, 0) == 0);
    return semaphore;
}

int main(void)
{
    sem_t *semaphores[] = {new_semaphore(), new_semaphore()};
    pid_t waiters[2];
    for (int i = 0; i < 2; i++) {
        if ((waiters[i] = fork()) == 0) _exit(sem_wait(semaphores[i]));
        usleep(50000);
    }
    for (int i = 1; i >= 0; i--) CHECK(sem_post(semaphores[i]) == 0 && ending(waiters[i]) == 0);

    for (long size = 3 * PAGE; size < 1000 * PAGE; size *= 10) {
        void *huge = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0);
        printf("huge pages for %ld bytes: error %d\n", size, huge == MAP_FAILED ? errno : 0);
    }
    return passed();
}
