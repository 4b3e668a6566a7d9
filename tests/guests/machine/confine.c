// build: gcc -O2 -g -pthread
// Runs the rest of its arguments in the surroundings that the first one names.
#include "check.h"
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

static void limit_stack(rlim_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_STACK, &limit) == 0);
}

static void refuse(int number)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

static void keep_to_one_core(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

// Root loses a capability at its next exec. Other users never had it.
static void drop_capability(int capability) { CHECK(getuid() != 0 || prctl(PR_CAPBSET_DROP, capability) == 0); }

int main(int argc, char **argv)
{
    static char padding[30000];
    const char *how = argv[1];
    if (!strcmp(how, "small-stack")) limit_stack(2 << 20);
    else if (!strcmp(how, "large-stack")) limit_stack(RLIM_INFINITY);
    else if (!strcmp(how, "large-environment")) setenv("PADDING", memset(padding, 'x', sizeof padding - 1), 1);
    else if (!strcmp(how, "no-personality")) refuse(SYS_personality);
    else if (!strcmp(how, "no-ptrace")) refuse(SYS_ptrace);
    else if (!strcmp(how, "default-signals")) signal(SIGINT, SIG_DFL), signal(SIGHUP, SIG_DFL);
    else if (!strcmp(how, "one-core")) keep_to_one_core();
    else if (!strcmp(how, "unprivileged")) CHECK(getuid() != 0 || (setgid(65534) == 0 && setuid(65534) == 0));
    else if (!strcmp(how, "container")) drop_capability(CAP_SYS_PTRACE);
    else if (!strcmp(how, "powerless")) drop_capability(CAP_IPC_LOCK), drop_capability(CAP_SYS_RESOURCE);
    else CHECK(!strcmp(how, "plain"));
    execvp(argv[2], argv + 2);
    return 127;
}
