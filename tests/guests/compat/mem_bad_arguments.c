// build: gcc -O2 -g -pthread
// Checks that system calls which a profiler may answer by itself still fail as the kernel's do.
#include "check.h"
#include <poll.h>
#include <sys/time.h>

#define SHOW(...) printf("%s: %d\n", #__VA_ARGS__, syscall(__VA_ARGS__) < 0 ? errno : 0)

int main(void)
{
    struct timespec time, negative = {-1, 0}, excessive = {0, 2000000000};
    void *bad = (void *)8, *constant = map(PAGE, PROT_READ);
    SHOW(SYS_clock_gettime, CLOCK_MONOTONIC, bad);
    SHOW(SYS_clock_gettime, CLOCK_MONOTONIC, constant);
    SHOW(SYS_clock_gettime, 99, &time);
    SHOW(SYS_clock_getres, CLOCK_MONOTONIC, NULL);
    SHOW(SYS_gettimeofday, bad, NULL);
    SHOW(SYS_gettimeofday, NULL, NULL);
    SHOW(SYS_time, bad);
    SHOW(SYS_nanosleep, bad, NULL);
    SHOW(SYS_nanosleep, &negative, NULL);
    SHOW(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &excessive, NULL);
    SHOW(SYS_setitimer, 9, &(struct itimerval){0}, NULL);
    SHOW(SYS_timer_settime, 77, 0, &(struct itimerspec){0}, NULL);
    SHOW(SYS_timerfd_settime, 0, 0, &(struct itimerspec){0}, NULL);
    SHOW(SYS_getrandom, bad, 8, 4);
    SHOW(SYS_getrandom, &time, 8, 0x100);
    SHOW(SYS_sched_getaffinity, 0, 3, &time);
    SHOW(SYS_sched_setaffinity, 0, 8, constant);
    SHOW(SYS_sysinfo, bad);
    SHOW(SYS_getrusage, 9, &(struct rusage){0});
    SHOW(SYS_poll, bad, 1, 1);
    SHOW(SYS_ppoll, NULL, 0, &negative, NULL, 8);
    SHOW(SYS_rt_sigaction, SIGKILL, constant, NULL, 8);
    SHOW(SYS_rt_sigprocmask, SIG_BLOCK, bad, NULL, 8);
    SHOW(SYS_mmap, NULL, 0L, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    SHOW(SYS_mmap, NULL, 1L << 60, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    SHOW(SYS_mmap, NULL, -1L, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    SHOW(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE, 99, 0L);
    SHOW(SYS_mmap, constant, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L);
    SHOW(SYS_munmap, -PAGE, 2 * PAGE);
    SHOW(SYS_mprotect, constant, -1L, PROT_EXEC);
    SHOW(SYS_mremap, bad, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    SHOW(SYS_openat, AT_FDCWD, bad, O_RDONLY);
    SHOW(SYS_execve, bad, NULL, NULL);
    SHOW(SYS_clone, CLONE_THREAD, NULL, NULL, NULL, NULL);
    SHOW(9999);
    SHOW(-1);
    return passed();
}
