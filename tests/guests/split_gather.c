// build: gcc -O2 -g -mavx2 -static
// A gather whose last four lanes are in a page that is not there yet: once for the kernel to supply, once for a handler.
#include <immintrin.h>
#include <signal.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

void gather(char *base, __m256i indices);
__asm__(".globl gather; .type gather, @function; gather:"
        "vpcmpeqd %ymm1, %ymm1, %ymm1; vpgatherdd %ymm1, (%rdi, %ymm0, 4), %ymm2; ret;"
        ".size gather, . - gather");

static char *pages;

static void open_page(int number)
{
    mprotect(pages + 2 * PAGE, PAGE, PROT_READ);
}

int main(void)
{
    pages = mmap(0, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[0] = 1;
    mprotect(pages + 2 * PAGE, PAGE, PROT_NONE);
    signal(SIGSEGV, open_page);
    for (int page = 1; page <= 2; page++)
        gather(pages + page * PAGE, _mm256_setr_epi32(-4, -3, -2, -1, 0, 1, 2, 3));
}
