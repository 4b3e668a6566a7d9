// build: gcc -O2 -g -pthread
// Checks a program that filters its own system calls: one fails, and one raises SIGSYS at the program's address.
#include "check.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

static void *volatile called_from;

static void answer(int number, siginfo_t *info, void *context)
{
    called_from = info->si_call_addr;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 1234;
}

int main(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getuid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    handle(SIGSYS, answer, 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules}) == 0);
    CHECK(chdir("/") == -1 && errno == EDOM);
    long result = SYS_getuid;
    void *after;
    __asm__ volatile("syscall; 1: lea 1b(%%rip), %1" : "+a"(result), "=r"(after) : : "rcx", "r11", "memory");
    CHECK(result == 1234 && called_from == after);
    return passed();
}
