// What the guest programs share.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Ends the program with status 99 unless the condition holds.
#define CHECK(condition)                                                       \
    do {                                                                       \
        if (!(condition)) {                                                    \
            printf("line %d: not %s (errno %d)\n", __LINE__, #condition, errno); \
            fflush(stdout);                                                    \
            _exit(99);                                                         \
        }                                                                      \
    } while (0)

// Defines `void name(long rounds)`, which costs exactly 2 * rounds + 2 instructions whatever the compiler.
#define SPINNER(name)                                                          \
    void name(long rounds);                                                    \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" \
            "nop\n1: dec %rdi\njnz 1b\nret\n"                                  \
            ".size " #name ", . - " #name "\n.popsection")
