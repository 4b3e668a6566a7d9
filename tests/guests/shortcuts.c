// build: gcc -O2 -g -pthread -static
// Makes the calls that the translating engine has shortcuts for, and prints a hash of their answers. The second
// argument is the offset of a word in the arena that only the shortcut writes; stderr says whether it has.
#include "check.h"
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <x86intrin.h>

// More than it takes for translated code to be given the clock.
enum { READS = 1200 };

static uint64_t hash;
static volatile int ticks;

static void note(uint64_t value) { hash = hash * 1000003 + value; }

static void note_result(long result) { note(result < 0 ? -errno : result); }

static void tick(int number, siginfo_t *info, void *context) { note(++ticks); }

static void *read_counter(void *unused)
{
    for (unsigned i = 0, processor; i < READS; i++) {
        if (i % 300 == 0) _mm_pause(), _mm_pause();
        note(i % 2 ? __rdtsc() : __rdtscp(&processor) + processor);
    }
    return NULL;
}

static void *read_clocks(void *unused)
{
    struct timeval day;
    for (int i = 0; i < READS; i++) {
        if (i % 300 == 0) _mm_pause();
        if (i % 10 < 8) note(nanoseconds(i % 10));
        else note_result(syscall(SYS_gettimeofday, &day, NULL)), note(day.tv_sec * 1000000 + day.tv_usec);
    }
    return NULL;
}

// Alone, and then beside a thread and a timer.
static void with_company(void *(*reader)(void *))
{
    reader(NULL);
    handle(SIGALRM, tick, 0);
    ualarm(300, 300);
    pthread_t other = spawn(reader, NULL);
    reader(NULL);
    join(other);
    ualarm(0, 0);
    CHECK(ticks > 0);
}

static void counter(void) { with_company(read_counter); }

static void clocks(void)
{
    with_company(read_clocks);
    unsigned char *pages = map(2 * PAGE, PROT_READ | PROT_WRITE);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
    for (int short_by = 0; short_by <= 8; short_by += 8)
        CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, pages + PAGE - short_by) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_clock_gettime, 1000, pages) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_gettimeofday, NULL, NULL) == 0);
}

// Long enough for signals from outside to stop it at every instruction of the shortcuts.
static void hail(void)
{
    say("ready");
    getchar();
    long start = nanoseconds(CLOCK_MONOTONIC), first = __rdtsc();
    for (int i = 0; i < 2000000; i++) {
        note(__rdtsc() - first), note(nanoseconds(CLOCK_MONOTONIC) - start);
        if (i % 100 == 0) note_result(munmap(map(PAGE, PROT_READ), PAGE));
    }
}

static void mappings(void)
{
    for (int i = 1; i < 200; i++) {
        unsigned char *block = map(i % 7 * PAGE + 1, PROT_READ | PROT_WRITE);
        note((uintptr_t)block);
        if (i % 3 == 0) note_result(mprotect(block + i % 2, PAGE, PROT_READ));
        if (i % 4 == 0) note_result(munmap(block, PAGE));
        if (i % 5 == 0) note_result((long)mremap(block, PAGE, 9 * PAGE, MREMAP_MAYMOVE));
    }
}

static int there[2], back[2];
static char bytes[200000];

static void *echo(void *unused)
{
    for (long count; (count = read(there[0], bytes, sizeof bytes)) > 0; note(count)) note_result(write(back[1], "x", 1));
    return NULL;
}

static void transfers(void)
{
    int events = epoll_create1(0), counter = eventfd(0, EFD_NONBLOCK);
    CHECK(pipe(there) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, back) == 0);
    CHECK(epoll_ctl(events, EPOLL_CTL_ADD, back[0], &(struct epoll_event){EPOLLIN}) == 0);
    pthread_t partner = spawn(echo, NULL);
    for (int i = 1; i < 100; i++) {
        char answer[100];
        note_result(recv(back[0], answer, sizeof answer, MSG_DONTWAIT));
        note_result(write(there[1], bytes, i % 20 ? i : sizeof bytes));
        if (i % 3 == 0) note_result(poll(&(struct pollfd){back[0], POLLIN}, 1, -1));
        if (i % 3 == 1) note_result(epoll_wait(events, &(struct epoll_event){0}, 1, 10000));
        note_result(read(back[0], answer, sizeof answer));
        note_result(i % 4 ? read(counter, answer, 8) : eventfd_write(counter, i));
        note_result(close(open("/dev/null", O_RDONLY)));
    }
    close(there[1]);
    join(partner);
}

static void *wait_for_end(void *unused)
{
    note_result(read(there[0], bytes, 1));
    return NULL;
}

static void *answer_twice(void *unused)
{
    for (int i = 0; i < 2; i++) sched_yield(), sched_yield(), note_result(write(back[1], "x", 1));
    return NULL;
}

// A descriptor stops blocking, and starts again, by way of a copy in another process.
static void flags(void)
{
    char byte;
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    pthread_t idle = spawn(wait_for_end, NULL);
    for (int i = 0; i < 20; i++) {
        int is_blocking = i % 2 == 0, copy = dup(back[0]);
        pid_t child = fork();
        if (child == 0) _exit(i % 4 < 2 ? fcntl(copy, F_SETFL, is_blocking ? 0 : O_NONBLOCK) : ioctl(copy, FIONBIO, &(int){!is_blocking}));
        CHECK(ending(child) == 0 && close(copy) == 0);
        if (is_blocking) {
            pthread_t writer = spawn(answer_twice, NULL);
            CHECK(read(back[0], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
            join(writer);
        } else {
            CHECK(read(back[0], &byte, 1) == -1 && errno == EAGAIN);
        }
    }
    close(there[1]);
    join(idle);
}

static void *write_and_signal(void *reader)
{
    sched_yield();
    CHECK(write(there[1], "x", 1) == 1 && kill((intptr_t)reader, SIGUSR1) == 0);
    return NULL;
}

// A reader whose byte has come gets it, though a signal follows before its turn.
static void interruptions(void)
{
    void *reader = (void *)(intptr_t)getpid();
    handle(SIGUSR1, tick, 0);
    CHECK(pipe(there) == 0);
    for (int i = 0; i < 20; i++) {
        pid_t child = i % 2 ? fork() : -1;
        if (child == 0) write_and_signal(reader), _exit(0);
        pthread_t writer = child < 0 ? spawn(write_and_signal, reader) : 0;
        CHECK(read(there[0], bytes, 1) == 1);
        CHECK(child < 0 ? join(writer) == NULL : ending(child) == 0);
        CHECK(ticks == i + 1);
    }
}

// The thread copies these arguments for the tracer, which must not look like a fault of its own when it cannot.
static void arguments(void)
{
    unsigned char *pages = map(2 * PAGE, PROT_READ | PROT_WRITE), *end = pages + PAGE;
    CHECK(mprotect(end, PAGE, PROT_NONE) == 0);
    handle(SIGSEGV, tick, 0);
    for (int i = 0; i < 60; i++) {
        mask(i % 2 ? SIG_BLOCK : SIG_UNBLOCK, SIGSEGV);
        void *argument = end - (int[]){0, 4, 8, 32, 64}[i % 5];
        note_result(syscall(SYS_rt_sigprocmask, SIG_BLOCK, argument, NULL, 8));
        note_result(syscall(SYS_rt_sigaction, SIGWINCH, argument, NULL, 8));
        note_result(syscall(SYS_futex, argument, FUTEX_WAIT_PRIVATE, 1, NULL));
    }
    CHECK(ticks == 0);
    mask(SIG_UNBLOCK, SIGSEGV);
    CHECK(raise(SIGSEGV) == 0 && ticks == 1);
}

static void signals(void)
{
    for (int i = 0; i < 100; i++) {
        handle(SIGUSR1, tick, i % 2 ? SA_RESETHAND : SA_NODEFER);
        if (i % 3 == 0) mask(SIG_BLOCK, SIGUSR1);
        note_result(raise(SIGUSR1));
        note(ticks);
        mask(SIG_UNBLOCK, SIGUSR1);
    }
}

static char alternate[32768];

// Notes all of the frame that is the same on every host, and changes some of it.
static void inspect(int number, siginfo_t *info, void *context)
{
    ucontext_t *frame = context;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    note(number), note(info->si_code), note(info->si_pid == getpid()), note(info->si_uid == getuid());
    note((uintptr_t)frame), note(blocked.__val[0]), note(frame->uc_sigmask.__val[0]), note(frame->uc_stack.ss_size);
    note(frame->uc_mcontext.gregs[REG_RSP]), note(frame->uc_mcontext.gregs[REG_RIP]), note(frame->uc_flags);
    note(_mm_getcsr()), note(frame->uc_mcontext.fpregs->mxcsr);
    frame->uc_mcontext.gregs[REG_RAX] = ++ticks;
    frame->uc_mcontext.fpregs->_xmm[7].element[0] += ticks;
    if (ticks % 5 == 0) sigaddset(&frame->uc_sigmask, SIGWINCH);
    if (ticks % 7 == 0) raise(SIGUSR2);
}

static void handlers(void)
{
    long process = getpid();
    _mm_setcsr(_mm_getcsr() | _MM_ROUND_UP);
    handle(SIGUSR2, inspect, 0);
    for (long i = 0; i < 120; i++) {
        if (i % 40 == 20) CHECK(sigaltstack(&(stack_t){alternate, 0, sizeof alternate - 64 * i}, NULL) == 0);
        handle(i % 4 ? SIGUSR1 : SIGUSR2, inspect, (i % 3 ? SA_ONSTACK : 0) | (i % 8 ? 0 : SA_NODEFER));
        long result = i % 2 ? SYS_tkill : SYS_kill, vector;
        __asm__ volatile("movq %2, %%xmm7; syscall; movq %%xmm7, %1"
                         : "+a"(result), "=r"(vector)
                         : "r"(i), "D"(process), "S"(i % 4 ? SIGUSR1 : SIGUSR2)
                         : "rcx", "r11", "xmm7", "memory");
        note(result), note(vector), note(_mm_getcsr());
        mask(SIG_UNBLOCK, SIGWINCH);
    }
}

static void *identity(void *argument) { return argument; }

static void *take_turns(void *number)
{
    for (int i = 0; i < 30; i++) {
        note((uintptr_t)number);
        if (i == 10 + (uintptr_t)number) note_result(kill(getpid(), SIGUSR1));
        if (i % 10 == 0) note((uintptr_t)join(spawn(identity, number)));
        sched_yield();
    }
    return NULL;
}

// A child stops and continues it while its threads sleep.
static void switches(void)
{
    handle(SIGUSR1, tick, 0);
    pthread_t others[] = {spawn(take_turns, (void *)1), spawn(take_turns, (void *)2)};
    pid_t parent = getpid(), child = fork();
    for (int i = 0; child == 0; i++) {
        if (i == 20) _exit(0);
        kill(parent, i % 2 ? SIGCONT : SIGSTOP), sched_yield();
    }
    take_turns(NULL);
    join(others[0]), join(others[1]);
    CHECK(ending(child) == 0 && ticks == 3);
}

int main(int argc, char **argv)
{
    // Setting the process up may have written it.
    volatile long *word = (long *)(ARENA + atol(argv[2]));
    *word = 0;
#define WAY(name) if (!strcmp(argv[1], #name)) name()
    WAY(counter);
    WAY(clocks);
    WAY(hail);
    WAY(mappings);
    WAY(transfers);
    WAY(flags);
    WAY(interruptions);
    WAY(arguments);
    WAY(signals);
    WAY(handlers);
    WAY(switches);
    // Either answer costs the same.
    char ran = '0' + (*word != 0);
    CHECK(write(2, &ran, 1) == 1);
    printf("%lx\n", hash);
    return passed();
}
