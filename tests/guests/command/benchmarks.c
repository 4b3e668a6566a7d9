// build: gcc -O1 -g
// Two benchmarks, each between the client requests that a harness sends.
#include <rgrind.h>
#include <unistd.h>

__attribute__((noipa)) static void measured(void) { getuid(); }

static void benchmark(const char *name) {
    rgrind_zero();
    rgrind_start();
    measured();
    rgrind_stop();
    rgrind_dump_as(name);
}

int main(void) {
    benchmark("first");
    benchmark("second");
}
