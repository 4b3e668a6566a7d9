// build: gcc -O2 -g -pthread
// Damages the memory that rgrind shares with it, and then carries on. `write SEED` fills random parts of it with random
// bytes; `unmap`, `protect` and `replace` change the mapping itself.
#include "check.h"
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <sys/prctl.h>

#define SIZE (144L << 20)

SPINNER(work);
static sigjmp_buf next;

static void skip(int number, siginfo_t *info, void *context) { siglongjmp(next, 1); }

#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

// A damaged process may run any instruction, so it first gives up every system call that could reach beyond it.
static void confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(write), ALLOW(exit_group), ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mprotect), ALLOW(futex),
        ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(sched_yield),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
}

static void scribble(unsigned seed)
{
    srandom(seed);
    handle(SIGSEGV, skip, 0);
    for (volatile int left = 400; left > 0; left--) {
        // Small offsets and short lengths are as likely as large ones.
        long offset = random() % (SIZE >> random() % 22) & -8, words = 1 + random() % (1 << random() % 15);
        long value = random() % 2 ? random() << 33 ^ random() : random() % 4096;
        if (sigsetjmp(next, 1)) continue;
        for (long i = 0; i < words && offset + 8 * i < SIZE; i++) ((volatile long *)(ARENA + offset))[i] = value;
    }
    signal(SIGSEGV, SIG_DFL);
}

int main(int argc, char **argv)
{
    forbid_core_dumps();
    confine();
    work(100000);
    if (!strcmp(argv[1], "write")) scribble(atoi(argv[2]));
    if (!strcmp(argv[1], "unmap")) munmap((void *)ARENA, SIZE);
    if (!strcmp(argv[1], "protect")) mprotect((void *)ARENA, SIZE, PROT_NONE);
    if (!strcmp(argv[1], "replace")) mmap((void *)ARENA, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    work(100000);
    return passed();
}
