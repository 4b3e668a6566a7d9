// build: gcc -nostdlib -static -g -Wl,-e,main
// The loop that docs/architecture.md follows: it adds up 1,000 words.
        .text
        .type sum, @function
sum:    add (%rdi), %rax
        add $8, %rdi
        dec %esi
        jnz sum
        ret
        .size sum, . - sum

        .globl main
        .type main, @function
main:   mov $table, %edi
        mov $1000, %esi
        call sum
        mov $60, %eax
        xor %edi, %edi
        syscall
        .size main, . - main

        .bss
        .balign 64
table:  .skip 8000
