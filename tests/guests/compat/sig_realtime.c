// build: gcc -O2 -g -pthread
// Checks that real-time signals queue, keep their values and their order, and that the highest one ends the process.
#include "check.h"

static int seen[16], count;

static void note(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_code == SI_QUEUE && info->si_pid == getpid());
    seen[count++] = (number - SIGRTMIN) * 100 + info->si_value.sival_int;
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO};
    sigset_t none;
    sigfillset(&action.sa_mask);
    sigprocmask(SIG_BLOCK, &action.sa_mask, &none);
    int numbers[] = {SIGRTMAX, SIGRTMIN + 1, SIGRTMIN, SIGUSR1};
    for (int i = 0; i < 12; i++) {
        sigaction(numbers[i % 4], &action, NULL);
        CHECK(sigqueue(getpid(), numbers[i % 4], (union sigval){i}) == 0);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int i = 0; i < count; i++) printf("%d\n", seen[i]);
    CHECK(count == 10);
    passed();
    signal(SIGRTMAX, SIG_DFL);
    raise(SIGRTMAX);
}
