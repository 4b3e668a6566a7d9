// build: gcc -O2 -g -pthread
// Checks that a process outlives its first thread: the others join it, load code, map memory, fork and exit with 5.
#include "check.h"
#include <dlfcn.h>

static pthread_t leader;

static void *echo(void *argument) { return argument; }

static void *survivor(void *unused)
{
    CHECK(join(leader) == &leader);
    CHECK(join(spawn(echo, echo)) == echo);
    double (*root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "sqrt");
    CHECK(root && root(49) == 7);
    unsigned char *code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    write_returning(code, 8);
    pid_t child = fork();
    if (child == 0) _exit(run_code(code));
    CHECK(ending(child) == 8);
    exit(passed() + 5);
}

int main(void)
{
    leader = pthread_self();
    spawn(survivor, NULL);
    pthread_exit(&leader);
}
