// build: gcc -O2 -g -pthread
// Checks changes to code from files: through mprotect, /proc/self/mem and the file itself, and undone by madvise.
#include "check.h"

int answer(void);
__asm__(".pushsection .text\n.balign 4096\nanswer: mov $1, %eax\nret\n.balign 4096\n.popsection");

int main(void)
{
    unsigned char code[6];
    CHECK(answer() == 1 && mprotect(answer, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    write_returning((unsigned char *)answer, 2);
    CHECK(answer() == 2 && mprotect(answer, PAGE, PROT_READ | PROT_EXEC) == 0 && answer() == 2);
    CHECK(madvise(answer, PAGE, MADV_DONTNEED) == 0 && answer() == 1);

    // A kernel may be set to refuse this.
    write_returning(code, 3);
    int is_written = pwrite(open("/proc/self/mem", O_RDWR), code, 6, (long)answer) == 6;
    CHECK(answer() == (is_written ? 3 : 1));

    int file = memfd_create("code", 0);
    CHECK(write(file, code, 6) == 6);
    void *mapped = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    CHECK(run_code(mapped) == 3);
    write_returning(code, 4);
    CHECK(pwrite(file, code, 6, 0) == 6 && run_code(mapped) == 4);
    return passed();
}
