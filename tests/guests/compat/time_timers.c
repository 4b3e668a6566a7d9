// build: gcc -O2 -g -pthread
// Checks every kind of timer: interval timers, POSIX timers with each notification, timerfd, and an alarm across exec.
#include "check.h"
#include <poll.h>
#include <sys/time.h>
#include <sys/timerfd.h>

static volatile int fired, value;
static const struct itimerspec once = {.it_value = {0, 2 * MILLISECOND}};

static void note(int number, siginfo_t *info, void *context) { fired = number, value = info->si_value.sival_int; }

static void note_in_thread(union sigval given) { value = given.sival_int, fired = -1; }

static void spin_until(int number)
{
    while (!fired) {}
    CHECK(fired == number);
    fired = 0;
}

static void interval_timers(void)
{
    int numbers[] = {[ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
    for (int kind = 0; kind < 3; kind++) {
        struct itimerval left;
        handle(numbers[kind], note, 0);
        setitimer(kind, &(struct itimerval){.it_value = {50, 0}}, NULL);
        CHECK(setitimer(kind, &(struct itimerval){.it_value = {0, 2000}}, &left) == 0 && left.it_value.tv_sec >= 40);
        spin_until(numbers[kind]);
        CHECK(getitimer(kind, &left) == 0 && !timerisset(&left.it_value));
    }
}

static void posix_timers(void)
{
    timer_t timer;
    clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM, .sigev_value = {7}};
    for (int i = 0; i < 5; i++) {
        CHECK(timer_create(clocks[i], &event, &timer) == 0 && timer_settime(timer, 0, &once, NULL) == 0);
        spin_until(SIGALRM);
        CHECK(value == 7 && timer_delete(timer) == 0);
    }

    sigset_t blocked = mask(SIG_BLOCK, SIGALRM);
    siginfo_t info;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL);
    CHECK(usleep(20000) == 0 && sigwaitinfo(&blocked, &info) == SIGALRM && info.si_code == SI_TIMER);
    CHECK(timer_getoverrun(timer) >= 10 && timer_delete(timer) == 0);

    event = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = note_in_thread, .sigev_value = {8}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &once, NULL) == 0);
    spin_until(-1);
    CHECK(value == 8);
}

static void descriptors(void)
{
    uint64_t expirations;
    struct pollfd timer = {timerfd_create(CLOCK_MONOTONIC, 0), POLLIN};
    long due = nanoseconds(CLOCK_MONOTONIC) + 5 * MILLISECOND;
    struct itimerspec setting = {{0, MILLISECOND}, {due / 1000000000, due % 1000000000}};
    CHECK(timerfd_settime(timer.fd, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
    CHECK(poll(&timer, 1, -1) == 1 && nanoseconds(CLOCK_MONOTONIC) >= due && usleep(10000) == 0);
    CHECK(read(dup(timer.fd), &expirations, 8) == 8 && expirations >= 10);
    CHECK(read(timer.fd, &expirations, 8) == 8 && expirations >= 1);
    CHECK(timerfd_gettime(timer.fd, &setting) == 0 && setting.it_interval.tv_nsec == MILLISECOND);
}

int main(int argc, char **argv)
{
    if (argc > 1) return alarm(0) > 50 ? passed() : 1;
    interval_timers();
    posix_timers();
    descriptors();
    alarm(100);
    pid_t child = fork();
    if (child == 0) _exit(alarm(0));
    CHECK(ending(child) == 0);
    return execl(argv[0], argv[0], "again", NULL);
}
