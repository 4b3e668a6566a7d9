// build: gcc -O2 -g -pthread
// The kernel knows of a thread that waits on a System V queue or semaphore: it counts it, serves it and turns it away.
#include "check.h"
#include <sys/msg.h>
#include <sys/sem.h>

static int id;
static struct {
    long type;
    char text[8];
} message;

static void *receive(void *unused) { return (void *)(long)(msgrcv(id, &message, 8, 0, 0) < 0 ? errno : 0); }

static void *take(void *unused) { return (void *)(long)(semop(id, &(struct sembuf){0, -1, 0}, 1) ? errno : 0); }

static pthread_t start_taker(void)
{
    pthread_t taker = spawn(take, NULL);
    while (semctl(id, 0, GETNCNT) != 1) usleep(1000);
    return taker;
}

int main(void)
{
    keep_busy();
    CHECK((id = msgget(IPC_PRIVATE, 0600)) >= 0);
    pthread_t receiver = spawn(receive, NULL);
    let_others_block();
    CHECK(msgctl(id, IPC_RMID, NULL) == 0 && (long)join(receiver) == EIDRM);

    CHECK((id = semget(IPC_PRIVATE, 1, 0600)) >= 0);
    pthread_t taker = start_taker();
    CHECK(semop(id, &(struct sembuf){0, 1, 0}, 1) == 0);
    CHECK(semctl(id, 0, GETVAL) == 0 && join(taker) == NULL);
    taker = start_taker();
    CHECK(semctl(id, 0, IPC_RMID) == 0 && (long)join(taker) == EIDRM);
    return passed();
}
