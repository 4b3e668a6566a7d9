/* Lets a program talk to rgrind. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Outside rgrind each function costs a few instructions and does nothing. On other targets than x86-64 Linux, or
 * with RGRIND_DISABLE defined, it costs none. Callgrind understands all but rgrind_count.
 */
#ifndef RGRIND_H
#define RGRIND_H

#include <stdint.h>

#if defined(__GNUC__)
#define RGRIND_INLINE static __inline__ __attribute__((always_inline, unused))
#else
#define RGRIND_INLINE static inline
#endif

/* Returns the profiler's answer, or `otherwise` if there is none. */
RGRIND_INLINE uint64_t rgrind_request_(uint64_t code, const void *argument, uint64_t otherwise)
{
#if defined(__GNUC__) && defined(__x86_64__) && defined(__linux__) && !defined(RGRIND_DISABLE)
    uint64_t words[6] = {0, 0, 0, 0, 0, 0};
    words[0] = code;
    words[1] = (uintptr_t)argument;
    /* Four rotations of rdi that add up to none, and an exchange of rbx with itself. */
    __asm__ __volatile__(".byte 0x48,0xc1,0xc7,3, 0x48,0xc1,0xc7,13, 0x48,0xc1,0xc7,61, 0x48,0xc1,0xc7,51, 0x48,0x87,0xdb"
                         : "+d"(otherwise)
                         : "a"(words)
                         : "cc", "memory");
#else
    (void)code;
    (void)argument;
#endif
    return otherwise;
}

/* Whether the program runs under rgrind or Valgrind. */
RGRIND_INLINE int rgrind_is_running(void) { return rgrind_request_(0x1001, 0, 0) != 0; }

#define RGRIND_NO_COUNT (~(uint64_t)0)

/* How much of an event, such as "Ir" or "D1mr", this process has collected so far. Dumps and zeroing do not change it.
 * It is RGRIND_NO_COUNT outside rgrind, and for an event that the run does not count. */
RGRIND_INLINE uint64_t rgrind_count(const char *event) { return rgrind_request_(0x52470000, event, RGRIND_NO_COUNT); }

/* Writes the costs so far as a part of the profile, and starts again from zero. */
RGRIND_INLINE void rgrind_dump(void) { rgrind_request_(0x43540000, 0, 0); }

/* The same, with a label that the part records as its trigger. */
RGRIND_INLINE void rgrind_dump_as(const char *label) { rgrind_request_(0x43540003, label, 0); }

/* Drops the costs since the last part. */
RGRIND_INLINE void rgrind_zero(void) { rgrind_request_(0x43540001, 0, 0); }

/* Flips collection for this thread. The caches are simulated either way. */
RGRIND_INLINE void rgrind_toggle_collect(void) { rgrind_request_(0x43540002, 0, 0); }

/* Starts and stops all simulation, as under --instr-atstart=no. */
RGRIND_INLINE void rgrind_start(void) { rgrind_request_(0x43540004, 0, 0); }
RGRIND_INLINE void rgrind_stop(void) { rgrind_request_(0x43540005, 0, 0); }

#endif
