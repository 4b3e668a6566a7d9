// What the guest programs share. It comes before any other header.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MILLISECOND 1000000L

// Ends the program with status 99 unless the condition holds.
#define CHECK(condition)                                                                  \
    do {                                                                                  \
        if (!(condition)) {                                                               \
            printf("line %d: FAILED %s (errno %d)\n", __LINE__, #condition, errno);       \
            fflush(stdout);                                                               \
            _exit(99);                                                                    \
        }                                                                                 \
    } while (0)

// Defines `void name(long rounds)`, which costs exactly 2 * rounds + 2 instructions whatever the compiler.
#define SPINNER(name)                                                                     \
    void name(long rounds) __asm__(#name);                                                \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n"          \
            #name ": nop\n1: dec %rdi\njnz 1b\nret\n"                                     \
            ".size " #name ", . - " #name "\n.popsection")

// A function that the compiler neither inlines, clones nor reasons about.
#define DISTINCT __attribute__((noipa))

// Keeps the call before it from becoming a jump.
#define NO_TAIL_CALL() __asm__ volatile("")

static inline void say(const char *line) { CHECK(puts(line) >= 0 && fflush(stdout) == 0); }

static inline int passed(void)
{
    say("passed");
    return 0;
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

// Blocks or unblocks one signal, and returns the set that holds it.
static inline sigset_t mask(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
    return set;
}

static inline pthread_t spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

// Waits for a child, and returns its exit code or the negated number of its fatal signal.
static inline int ending(pid_t child)
{
    int status;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static inline unsigned char *map(long size, int protection)
{
    void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return (unsigned char *)pages;
}

// Writes the six bytes of a function that returns `value`.
static inline void write_returning(unsigned char *code, int value)
{
    code[0] = 0xb8;
    memcpy(code + 1, &value, 4);
    code[5] = 0xc3;
    __asm__ volatile("" ::: "memory");
}

static inline int run_code(void *code) { return ((int (*)(void))code)(); }

static inline long nanoseconds(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static inline void forbid_core_dumps(void)
{
    struct rlimit none = {0, 0};
    CHECK(setrlimit(RLIMIT_CORE, &none) == 0);
}

static inline void *spin_for_ever(void *unused)
{
    for (;;) __asm__ volatile("");
    return unused;
}

// Starts a thread that computes until the process ends, so that the process is never idle.
static inline void keep_busy(void) { spawn(spin_for_ever, NULL); }

// Long enough for another thread to reach the call that it is about to wait in, even on a loaded machine.
static inline void let_others_block(void) { usleep(200000); }

// Where rgrind's own memory begins.
#define ARENA 0x7fc010000000
