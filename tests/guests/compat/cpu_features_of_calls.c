// build: gcc -O2 -g -pthread
// System calls agree with the processor that CPUID describes, and PR_SET_TSC makes rdtsc fault.
#include "check.h"
#include <cpuid.h>
#include <sys/prctl.h>
#include <x86intrin.h>

int main(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid_count(7, 0, eax, ebx, ecx, edx);
    CHECK(!!(ecx & bit_OSPKE) == (pkey_alloc(0, 0) > 0));

    pid_t child = fork();
    if (child == 0) {
        forbid_core_dumps();
        // Twice, so that the code has been translated before the setting changes.
        for (volatile int mode = PR_TSC_ENABLE; mode <= PR_TSC_SIGSEGV; mode++) prctl(PR_SET_TSC, mode), __rdtsc();
        _exit(0);
    }
    CHECK(ending(child) == -SIGSEGV);
    return passed();
}
