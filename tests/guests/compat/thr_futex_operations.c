// build: gcc -O2 -g -pthread
// Checks the futex operations that the C library seldom uses, and their errors.
#include "check.h"
#include <linux/futex.h>

static int first, second;

static long futex(int *word, int operation, int value, const void *limit, int *other, int extra)
{
    return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, limit, other, extra);
}

static void *waiter(void *bits) { return (void *)futex(&first, FUTEX_WAIT_BITSET, 0, NULL, NULL, (long)bits); }

static void nothing(int number, siginfo_t *info, void *context) {}

static void errors(void)
{
    CHECK(futex(&first, FUTEX_WAIT, 1, NULL, NULL, 0) == -1 && errno == EAGAIN);
    CHECK(futex((int *)8, FUTEX_WAIT, 0, NULL, NULL, 0) == -1 && errno == EFAULT);
    CHECK(futex((int *)((char *)&first + 1), FUTEX_WAIT, 0, NULL, NULL, 0) == -1 && errno == EINVAL);
    CHECK(futex(&first, FUTEX_WAIT, 0, &(struct timespec){0, -1}, NULL, 0) == -1 && errno == EINVAL);
    CHECK(futex(&first, FUTEX_WAIT, 0, &(struct timespec){0, 0}, NULL, 0) == -1 && errno == ETIMEDOUT);
    CHECK(futex(&first, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0) == -1 && errno == EINVAL);
    CHECK(futex(&first, FUTEX_CMP_REQUEUE, 0, NULL, &second, 1) == -1 && errno == EAGAIN);
    CHECK(futex(&first, 99, 0, NULL, NULL, 0) == -1 && errno == ENOSYS);
}

int main(void)
{
    errors();
    pthread_t threads[3];
    for (long i = 0; i < 3; i++) threads[i] = spawn(waiter, (void *)(1L << i));
    for (int moved = 0; moved < 3; usleep(100)) moved += futex(&first, FUTEX_CMP_REQUEUE, 0, (void *)9, &second, 0);
    CHECK(futex(&first, FUTEX_WAKE, 9, NULL, NULL, 0) == 0);
    CHECK(futex(&second, FUTEX_WAKE_BITSET, 9, NULL, NULL, 2) == 1 && join(threads[1]) == 0);
    int add_five_if_zero = FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0);
    CHECK(futex(&first, FUTEX_WAKE_OP, 1, (void *)9, &second, add_five_if_zero) == 2 && second == 5);
    CHECK(join(threads[0]) == 0 && join(threads[2]) == 0);

    handle(SIGALRM, nothing, 0);
    ualarm(2000, 2000);
    CHECK(futex(&first, FUTEX_WAIT, 0, NULL, NULL, 0) == -1 && errno == EINTR);
    ualarm(0, 0);
    return passed();
}
