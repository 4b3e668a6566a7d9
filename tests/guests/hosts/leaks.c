// build: gcc -O2 -g -pthread
// Prints what it learns in the way that its argument names. Each can differ between two native runs or hosts.
#include "check.h"
#include <dirent.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/timex.h>
#include <sys/utsname.h>

static void show(long value) { printf("%ld\n", value); }

static void show_file(const char *path)
{
    char text[4 * PAGE];
    long length = read(open(path, O_RDONLY), text, sizeof text);
    CHECK(length > 0 && fwrite(text, length, 1, stdout) == 1);
}

static void *show_thread(void *unused) { return show(gettid()), NULL; }

static void nothing(void) {}
static void process(void) { show(getpid()), show(getppid()), show(getpgrp()), show(getsid(0)); }
static void thread(void) { join(spawn(show_thread, NULL)); }
static void status(void) { show_file("/proc/self/stat"), show_file("/proc/self/status"); }
static void counters(void) { show_file("/proc/self/statm"), show_file("/proc/vmstat"); }
static void date(void) { show(time(NULL)); }

static void child(void)
{
    pid_t id = fork();
    if (id == 0) _exit(0);
    show(id), ending(id);
}

static void own_link(void)
{
    char link[32] = "";
    CHECK(readlink("/proc/self", link, sizeof link - 1) > 0);
    say(link);
}

static void folder(void)
{
    DIR *listing = opendir(".");
    for (struct dirent *entry; (entry = readdir(listing));) printf("%s %ld\n", entry->d_name, entry->d_ino);
}

static void pipe_inode(void)
{
    int ends[2];
    struct stat file;
    CHECK(pipe(ends) == 0 && fstat(ends[0], &file) == 0);
    show(file.st_ino), show(file.st_dev);
}

static void free_space(void)
{
    struct statvfs disk;
    CHECK(statvfs(".", &disk) == 0);
    show(disk.f_bfree);
}

static void names(void)
{
    struct utsname host;
    CHECK(uname(&host) == 0);
    printf("%s %s\n", host.nodename, host.release);
}

static void other_random(void)
{
    int source = open("/dev/urandom", O_RDONLY), ends[2];
    long values[2];
    CHECK(pread(source, &values[0], 8, 0) == 8 && pipe(ends) == 0);
    CHECK(splice(source, NULL, ends[1], NULL, 8, 0) == 8 && read(ends[0], &values[1], 8) == 8);
    show(values[0]), show(values[1]), show_file("/proc/sys/kernel/random/uuid");
}

static void other_date(void)
{
    struct timex clock = {0};
    CHECK(adjtimex(&clock) >= 0);
    show(clock.time.tv_sec);
}

static void bound_socket(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address) == 0);
}

static void resident_pages(void)
{
    unsigned char is_resident;
    CHECK(mincore(map(PAGE, PROT_READ), PAGE, &is_resident) == 0);
}

static void input(void)
{
    say("ready");
    getchar();
}

static void on_signal(int number, siginfo_t *info, void *context) {}

static void outside_signal(void)
{
    handle(SIGUSR1, on_signal, 0);
    mask(SIG_BLOCK, SIGUSR1);
    say("ready");
    sigsuspend(&(sigset_t){0});
}

DISTINCT static void approximate(void) { __asm__ volatile("rcpps %%xmm0, %%xmm0" ::: "xmm0"); }
DISTINCT static void vectors(void) { __asm__ volatile("vpxor %%ymm0, %%ymm0, %%ymm0; vzeroupper" ::: "xmm0"); }

int main(int argc, char **argv)
{
#define WAY(name) if (!strcmp(argv[1], #name)) return name(), 0
    WAY(nothing);
    WAY(process);
    WAY(thread);
    WAY(status);
    WAY(counters);
    WAY(date);
    WAY(child);
    WAY(own_link);
    WAY(folder);
    WAY(pipe_inode);
    WAY(free_space);
    WAY(names);
    WAY(other_random);
    WAY(other_date);
    WAY(bound_socket);
    WAY(resident_pages);
    WAY(input);
    WAY(outside_signal);
    WAY(approximate);
    WAY(vectors);
    return 2;
}
