// build: gcc -O2 -g
// Fills the stream of records many times over, in a loop whose carry flag lives through every call and return. Prints
// how often it called each of two functions, and a sum that depends on every carry.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

unsigned long calls[2];
unsigned long spin(long rounds);

__asm__(".type first, @function\n"
        "first: lea 1(%r8), %r8; ret\n"
        ".size first, . - first\n"
        ".type second, @function\n"
        "second: lea 1(%r10), %r10; nop; ret\n"
        ".size second, . - second\n"
        ".type spin, @function\n"
        "spin: xor %r8d, %r8d; xor %r10d, %r10d; xor %eax, %eax; mov $1, %esi; lea first(%rip), %r9\n"
        "1: lea second(%rip), %rdx; cmovnc %r9, %rdx; call *%rdx\n"
        "   lea 7(%rsi, %rsi, 4), %rsi; adc %rsi, %rax; cmp %rsi, %rax; dec %rdi; jnz 1b\n"
        "   mov %r8, calls(%rip); mov %r10, calls + 8(%rip); ret\n"
        ".size spin, . - spin\n");

static void *idle(void *nothing) { return nothing; }

int main(int count, char **arguments)
{
    char go;
    pthread_t thread;
    puts("ready");
    fflush(stdout);
    if (read(0, &go, 1) != 1) return 1;
    // From here on, translated code keeps a budget.
    if (count > 1 && (pthread_create(&thread, 0, idle, 0) || pthread_join(thread, 0))) return 1;
    unsigned long sum = spin(4000000);
    printf("%lu %lu %lu\n", calls[0], calls[1], sum);
}
