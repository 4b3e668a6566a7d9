// build: gcc -O2 -g -nostdlib -static -fno-stack-protector
// So little code, run so often, that it is translated again along its usual paths while a short run lasts. Those then
// stop being usual, fault half-way, and meet a timer. Prints a hash of all that it saw.
#include <asm/unistd.h>

static unsigned long hash = 1;
static int cells[600], *volatile target = cells;

static long call(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
    return number;
}

// The saved `rax`, through which `store` writes, is made good.
static void handler(int number, void *info, unsigned long *context)
{
    hash = hash * 31 + context[21];
    if (number == 11) context[18] = (unsigned long)cells;
}

void restorer(void);
__asm__("restorer: mov $15, %eax; syscall");

static inline void store(int value)
{
    int *to = target;
    __asm__ volatile("mov %1, %%r11d; mov %%r11d, (%0)" : "+a"(to) : "r"(value) : "r11", "memory");
}

__attribute__((noipa)) static int seldom(int value) { return value * 7 + 1; }

__attribute__((noipa)) static void work(int rounds, int rarity)
{
    for (int round = 1; round <= rounds; round++) {
        if (__builtin_expect(round % rarity != 0, 0)) cells[round % 600] += round;
        if (round % (rarity + 2) == 0) hash += seldom(round);
        if (__builtin_expect(hash >> 3 & 1, 0)) hash ^= round << 2;
        store(round);
        hash += cells[round * 37 % 600] + 1;
    }
}

static void phases(void)
{
    long now[2];
    // Reading the clock stops the program, which gives rgrind its chance.
    for (int part = 0; part < 5; part++) work(500, 23), call(__NR_clock_gettime, 1, (long)now, 0, 0);
    work(60, 1);
    target = 0;
    work(8, 5);
    target = cells;
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
    static long action[4] = {(long)handler, 0x4000004, (long)restorer}, timer[4] = {0, 7, 0, 7};
    call(__NR_rt_sigaction, 11, (long)action, 0, 8);
    call(__NR_rt_sigaction, 14, (long)action, 0, 8);
    phases();
    call(__NR_setitimer, 0, (long)timer, 0, 0);
    phases();
    char text[17] = {[16] = '\n'};
    for (int digit = 0; digit < 16; digit++) text[digit] = 'a' + (hash >> 4 * digit & 15);
    call(__NR_write, 1, (long)text, sizeof text, 0);
    call(__NR_exit_group, 0, 0, 0, 0);
}
