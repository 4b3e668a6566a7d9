// build: gcc -O2 -g -pthread
// `named` runs generated code that a perf map names, and prints the map's path.
// `much N` runs N instructions of straight generated code, twice.
#include "check.h"

static int named(void)
{
    char path[64];
    unsigned char *code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *names = fopen(path, "w");
    for (int i = 0; i < 2; i++) {
        write_returning(code + 64 * i, i);
        fprintf(names, "%lx 6 JS:compiled %d\n", (long)code + 64 * i, i);
        fflush(names);
        for (int call = 0; call < 10 + i; call++) CHECK(run_code(code + 64 * i) == i);
    }
    say(path);
    return 0;
}

static int much(long count)
{
    unsigned char *code = map(2 * count + 1, PROT_READ | PROT_WRITE);
    for (long i = 0; i < count; i++) memcpy(code + 2 * i, "\xff\x07", 2); // incl (%rdi)
    code[2 * count] = 0xc3;
    CHECK(mprotect(code, 2 * count + 1, PROT_READ | PROT_EXEC) == 0);
    int sum = 0;
    for (int pass = 0; pass < 2; pass++) ((void (*)(int *))code)(&sum);
    CHECK(sum == 2 * count);
    return passed();
}

int main(int argc, char **argv) { return strcmp(argv[1], "named") ? much(atol(argv[2])) : named(); }
