// build: gcc -O2 -g -pthread
// Prints what it can find out about the topic named, as lines of `name value`.
#include "check.h"
#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <x86intrin.h>

SPINNER(spin);

static void show(const char *name, long value) { printf("%s %ld\n", name, value); }

static char *slurp(const char *path)
{
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    return text;
}

static long occurrences(const char *text, const char *word)
{
    long count = 0;
    for (; (text = strstr(text, word)); text++) count++;
    return count;
}

static long length_of_range(const char *text)
{
    const char *dash = strpbrk(text, "-\n");
    return *dash == '-' ? atol(dash + 1) + 1 : 1;
}

static void processors(void)
{
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0 && CPU_ISSET(sched_getcpu(), &set));
    show("affinity", CPU_COUNT(&set));
    show("configured", sysconf(_SC_NPROCESSORS_CONF));
    show("online", sysconf(_SC_NPROCESSORS_ONLN));
    show("cpuinfo", occurrences(slurp("/proc/cpuinfo"), "processor\t"));
    show("stat", occurrences(slurp("/proc/stat"), "\ncpu"));
    show("present", length_of_range(slurp("/sys/devices/system/cpu/present")));
    show("status", length_of_range(strstr(slurp("/proc/self/status"), "Cpus_allowed_list")));
}

static void memory(void)
{
    struct sysinfo info;
    sysinfo(&info);
    show("sysinfo", info.totalram * info.mem_unit);
    show("sysconf", sysconf(_SC_PHYS_PAGES) * PAGE);
    show("meminfo", atol(slurp("/proc/meminfo") + strlen("MemTotal:")) * 1024);
}

static void cgroups(void)
{
    const char *paths[] = {"/proc/self/cgroup", "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/memory.max",
                           "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    for (int i = 0; i < 5; i++)
        printf("%s: %s", strrchr(paths[i], '/') + 1, *slurp(paths[i]) ? slurp(paths[i]) : "empty\n");
}

static void cpu(void)
{
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    show("model", a);
    __cpuid_count(7, 0, a, b, c, d);
    show("avx2", b >> 5 & 1);
    show("avx512", b >> 16 & 1);
    show("vdso", getauxval(AT_SYSINFO_EHDR) != 0);
    show("rseq", syscall(SYS_rseq, NULL, 0, 0, 0) == -1 && errno != ENOSYS);
    show("D1", sysconf(_SC_LEVEL1_DCACHE_SIZE));
}

static long micro(struct timeval time) { return time.tv_sec * 1000000000 + time.tv_usec * 1000; }

static long read_source(int source)
{
    struct timeval time;
    struct rusage usage;
    unsigned processor;
    if (source < 8) return nanoseconds(source);
    if (source == 8) return gettimeofday(&time, NULL), micro(time);
    if (source == 9) return getrusage(RUSAGE_SELF, &usage), micro(usage.ru_utime) + micro(usage.ru_stime);
    if (source == 10) return times(NULL) * 10 * MILLISECOND;
    return source == 11 ? __rdtsc() : __rdtscp(&processor);
}

// How long 100 million instructions take, by each source of time.
static void clocks(void)
{
    const char *names[] = {"realtime", "monotonic", "process", "thread", "raw", "coarse-realtime", "coarse", "boot",
                           "gettimeofday", "getrusage", "times", "rdtsc", "rdtscp"};
    long before[13];
    for (int i = 0; i < 13; i++) before[i] = read_source(i);
    spin(50 * MILLISECOND);
    for (int i = 0; i < 13; i++) show(names[i], read_source(i) - before[i]);
}

static void sleeping(void)
{
    long elapsed = nanoseconds(CLOCK_MONOTONIC), busy = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    usleep(200000);
    show("elapsed", nanoseconds(CLOCK_MONOTONIC) - elapsed);
    show("busy", nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - busy);
}

static void insecure(void)
{
    long value;
    memcpy(&value, (void *)getauxval(AT_RANDOM), 8);
    show("auxv", value);
    CHECK(getrandom(&value, 8, GRND_INSECURE) == 8);
    show("getrandom", value);
}

static void secure(void)
{
    long value;
    pid_t child = fork();
    if (child) ending(child);
    CHECK(getrandom(&value, 8, 0) == 8);
    show(child ? "getrandom" : "child-getrandom", value);
    CHECK(read(open("/dev/urandom", O_RDONLY), &value, 8) == 8);
    show(child ? "urandom" : "child-urandom", value);
    __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(value) : : "cc");
    show(child ? "rdrand" : "child-rdrand", value);
}

static void addresses(void)
{
    show("program", (long)addresses);
    show("library", (long)stdout);
    show("stack", (long)__builtin_frame_address(0));
    show("heap", (long)malloc(1));
    show("mapping", (long)map(PAGE, PROT_READ));
}

static void date(void) { show("date", time(NULL)); }

static void identity(void) { show("pid", getpid()); }

int main(int argc, char **argv)
{
#define TOPIC(name) if (!strcmp(argv[1], #name)) return name(), 0
    TOPIC(processors); TOPIC(memory); TOPIC(cgroups); TOPIC(cpu); TOPIC(clocks); TOPIC(sleeping);
    TOPIC(insecure); TOPIC(secure); TOPIC(addresses); TOPIC(date); TOPIC(identity);
    return 2;
}
