// build: gcc -O2 -g -pthread
// Does what its argument names. Each way depends on limits, privileges or a peer that the test sets up.
#include "check.h"
#include <ftw.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/personality.h>

SPINNER(work);

static void *nothing(void *unused) { return unused; }

// Counts the lines that come on standard input within a second.
static void deadline(void)
{
    say("ready");
    int lines = 0;
    char byte;
    for (long end = nanoseconds(CLOCK_MONOTONIC) + 1000 * MILLISECOND, left; (left = end - nanoseconds(CLOCK_MONOTONIC)) > 0;)
        if (poll(&(struct pollfd){0, POLLIN}, 1, left / MILLISECOND + 1) > 0) CHECK(read(0, &byte, 1) == 1 && ++lines);
    printf("lines %d\n", lines);
}

static void change_user(void)
{
    CHECK(getuid() != 0 || (setgid(65534) == 0 && setuid(65534) == 0));
    CHECK(nanoseconds(CLOCK_MONOTONIC) > 0 && usleep(1000) == 0);
    join(spawn(nothing, NULL));
    pid_t child = fork();
    if (child == 0) work(1000), _exit(7);
    CHECK(ending(child) == 7);
}

static void many_children(void)
{
    int ends[2], count = 0;
    char byte;
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 80; i++)
        if (fork() == 0) close(ends[1]), _exit(read(ends[0], &byte, 1));
    close(ends[1]);
    while (wait(NULL) > 0) count++;
    CHECK(count == 80);
}

static void raise_stack_limit(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    limit.rlim_cur = 32 << 20;
    CHECK(setrlimit(RLIMIT_STACK, &limit) == 0);
}

static void lock_memory(void) { printf("mlockall gives error %d\n", mlockall(MCL_CURRENT) ? errno : 0); }

// Runs 20,002 instructions in memory that was only asked to be readable and writable.
static void read_implies_exec(void)
{
    personality(READ_IMPLIES_EXEC);
    // mov $10000, %ecx; 1: dec %ecx; jnz 1b; ret
    run_code(memcpy(map(PAGE, PROT_READ | PROT_WRITE), "\xb9\x10\x27\0\0\xff\xc9\x75\xfc\xc3", 10));
    NO_TAIL_CALL();
}

static void ring(void)
{
    struct io_uring_params setup = {0};
    int ring = syscall(SYS_io_uring_setup, 1, &setup);
    if (ring < 0) printf("io_uring_setup gives error %d\n", errno), exit(1);
    char *queues = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    CHECK(queues != MAP_FAILED && request != MAP_FAILED);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_NOP, .user_data = 42};
    *(unsigned *)(queues + setup.sq_off.tail) = 1;
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    CHECK(((struct io_uring_cqe *)(queues + setup.cq_off.cqes))->user_data == 42);
}

static int read_listed(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    char text[PAGE];
    int file = open(path, O_RDONLY);
    CHECK(file >= 0 && (kind == FTW_D || read(file, text, sizeof text) > 0) && close(file) == 0);
    return puts(path) < 0;
}

static void walk_machine(void)
{
    CHECK(nftw("/sys/devices/system/cpu", read_listed, 10, FTW_PHYS) == 0);
    CHECK(nftw("/sys/devices/system/node", read_listed, 10, FTW_PHYS) == 0);
}

static void *work_and_sleep(void *unused)
{
    for (int round = 0; round < 30; round++) work(100000), usleep(5000);
    return NULL;
}

static void family(void)
{
    say("ready");
    pid_t child = fork();
    if (child == 0) work_and_sleep(NULL), _exit(0);
    pthread_t thread = spawn(work_and_sleep, NULL);
    work_and_sleep(NULL);
    join(thread);
    CHECK(ending(child) == 0);
}

static void victim(void)
{
    pid_t child = fork();
    if (child == 0) work(1000), printf("child %d\n", getpid()), fflush(stdout), pause();
    CHECK(ending(child) == -SIGKILL);
}

int main(int argc, char **argv)
{
#define WAY(name) if (!strcmp(argv[1], #name)) return name(), passed()
    WAY(deadline);
    WAY(change_user);
    WAY(many_children);
    WAY(raise_stack_limit);
    WAY(lock_memory);
    WAY(read_implies_exec);
    WAY(ring);
    WAY(walk_machine);
    WAY(family);
    WAY(victim);
    return 2;
}
