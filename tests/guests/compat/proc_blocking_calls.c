// build: gcc -O2 -g -pthread
// Checks less common ways for one process to block on another: a FIFO's open, file locks, System V objects, eventfd.
#include "check.h"
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/stat.h>

static struct { long kind; char text[8]; } message = {1, "hello"};
static struct flock whole = {.l_type = F_WRLCK};

int main(void)
{
    int queue = msgget(IPC_PRIVATE, 0600), semaphore = semget(IPC_PRIVATE, 1, 0600), event = eventfd(0, 0);
    unlink("fifo");
    CHECK(mkfifo("fifo", 0600) == 0);
    pid_t child = fork();
    int file = open("lock", O_RDWR | O_CREAT, 0600);
    if (child == 0) {
        CHECK(flock(file, LOCK_EX) == 0 && fcntl(file, F_SETLK, &whole) == 0);
        CHECK(usleep(2000) == 0 && open("fifo", O_WRONLY) >= 0);
        CHECK(usleep(2000) == 0 && flock(file, LOCK_UN) == 0);
        CHECK(usleep(2000) == 0 && msgsnd(queue, &message, 8, 0) == 0);
        CHECK(usleep(2000) == 0 && semop(semaphore, &(struct sembuf){0, 1, 0}, 1) == 0);
        CHECK(usleep(2000) == 0 && eventfd_write(event, 6) == 0);
        return usleep(2000);
    }
    eventfd_t value;
    CHECK(open("fifo", O_RDONLY) >= 0);
    CHECK(flock(file, LOCK_EX) == 0);
    CHECK(msgrcv(queue, &message, 8, 1, 0) == 8);
    CHECK(semop(semaphore, &(struct sembuf){0, -1, 0}, 1) == 0);
    CHECK(eventfd_read(event, &value) == 0 && value == 6);
    CHECK(fcntl(file, F_SETLKW, &whole) == 0 && ending(child) == 0);
    CHECK(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, MILLISECOND}) == -1 && errno == EAGAIN);
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0 && semctl(semaphore, 0, IPC_RMID) == 0);
    return passed();
}
