// build: gcc -O2 -g -pthread -mavx2 -mno-red-zone
// Checks instructions that fault part-way and go on once the handler has opened the page: rep, gathers, and branches.
#include "check.h"
#include <immintrin.h>

static unsigned char *pages;
static volatile int faults;
static volatile greg_t seen[NGREG];

static void open_page(int number, siginfo_t *info, void *context)
{
    memcpy((void *)seen, ((ucontext_t *)context)->uc_mcontext.gregs, sizeof seen);
    faults++;
    CHECK(mprotect((void *)((long)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
}

static unsigned char *close_second_page(void)
{
    faults = 0;
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    return pages + PAGE;
}

static void strings_and_gathers(void)
{
    unsigned char *to = close_second_page() - 40;
    long count = 12;
    __asm__ volatile("rep stosq" : "+D"(to), "+c"(count) : "a"(0x0101010101010101) : "memory");
    CHECK(faults == 1 && seen[REG_RCX] == 7 && seen[REG_RDI] == (greg_t)pages + PAGE && to[-1] == 1 && to[0] == 0);

    __m256i lanes = _mm256_i32gather_epi32((int *)close_second_page(), _mm256_setr_epi32(-4, -3, -2, -1, 0, 1, 2, 3), 4);
    CHECK(_mm256_movemask_epi8(_mm256_cmpeq_epi8(lanes, _mm256_set1_epi8(1))) == -1 && faults == 1);
}

static void branches(void)
{
    write_returning(pages + PAGE + 64, 21);
    CHECK(run_code(close_second_page() + 64) == 21 && faults == 1 && seen[REG_RIP] == (greg_t)pages + PAGE + 64);
    write_returning(pages + PAGE - 2, 22);
    CHECK(run_code(close_second_page() - 2) == 22 && faults == 1 && seen[REG_RIP] == (greg_t)pages + PAGE - 2);

    long result, stack;
    *(void **)(pages + PAGE + 128) = pages + PAGE - 2;
    __asm__ volatile("mov %%rsp, %1; call *128(%2)" : "=a"(result), "=&b"(stack) : "c"(close_second_page()) : "memory");
    CHECK(result == 22 && faults == 1 && seen[REG_RSP] == stack && seen[REG_RCX] == (greg_t)pages + PAGE);

    // The call cannot push, and then the return cannot pop.
    stack = (long)close_second_page() + 512;
    __asm__ volatile("xchg %0, %%rsp; call 1f; 1: add $8, %%rsp; xchg %0, %%rsp; 2:" : "+b"(stack) : : "memory");
    CHECK(faults == 1 && seen[REG_RSP] == stack);
    __asm__ volatile("lea 3f(%%rip), %%rax; mov %%rax, (%0)" : : "r"(stack) : "rax", "memory");
    close_second_page();
    __asm__ volatile("xchg %0, %%rsp; ret; 3: xchg %0, %%rsp" : "+b"(stack) : : "memory");
    CHECK(faults == 1 && seen[REG_RSP] == stack - 8);
}

int main(void)
{
    pages = map(2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    sigaltstack(&(stack_t){.ss_sp = map(16 * PAGE, PROT_READ | PROT_WRITE), .ss_size = 16 * PAGE}, NULL);
    handle(SIGSEGV, open_page, SA_ONSTACK);
    strings_and_gathers();
    branches();
    return passed();
}
