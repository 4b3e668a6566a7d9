// build: gcc -O2 -g -pthread
// A seccomp filter holds for the calls that rgrind answers itself, and can end one thread alone.
#include "check.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

static void add_rule(int number, unsigned verdict)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

static volatile int has_survived, trapped_call;

static void *break_own_rule(void *unused)
{
    add_rule(SYS_getuid, SECCOMP_RET_KILL_THREAD);
    syscall(SYS_getuid);
    has_survived = 1;
    return NULL;
}

static void note_trap(int number, siginfo_t *info, void *context) { trapped_call = info->si_syscall; }

int main(void)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    join(spawn(break_own_rule, NULL));
    CHECK(!has_survived);

    handle(SIGSYS, note_trap, 0);
    add_rule(SYS_times, SECCOMP_RET_TRAP);
    syscall(SYS_times, NULL);
    CHECK(trapped_call == SYS_times);

    const int refused[] = {SYS_sched_yield, SYS_nanosleep, SYS_futex,         SYS_alarm,
                           SYS_sysinfo,     SYS_getrandom, SYS_clock_gettime, SYS_sched_getaffinity};
    for (unsigned i = 0; i < sizeof refused / sizeof *refused; i++) {
        add_rule(refused[i], SECCOMP_RET_ERRNO | EXDEV);
        CHECK(syscall(refused[i], 0, 0, 0, 0, 0, 0) == -1 && errno == EXDEV);
    }
    return passed();
}
