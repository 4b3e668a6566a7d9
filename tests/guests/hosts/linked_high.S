// build: gcc -nostdlib -static -no-pie -g -Wl,-Ttext-segment=0x200000000000
// A file that is not position-independent cannot be moved, however high it was linked. Exits with 0 if it was not.
        .globl _start
_start: lea _start(%rip), %rdi
        movabs $_start, %rax
        sub %rax, %rdi
        setnz %dil
        mov $60, %eax
        syscall
