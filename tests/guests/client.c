// build: gcc -O2 -g -pthread
// Uses every function of rgrind.h, and prints the answers.
#include "check.h"
#include "rgrind.h"

SPINNER(spin);

DISTINCT static uint64_t cost_of_spinning(long rounds)
{
    uint64_t before = rgrind_count("Ir");
    spin(rounds);
    return rgrind_count("Ir") - before;
}

int main(void)
{
    printf("running %d, ", rgrind_is_running());
    printf("counted %d %d, ", rgrind_count("Ir") != RGRIND_NO_COUNT, rgrind_count("D1mr") != RGRIND_NO_COUNT);
    printf("difference %d\n", (int)(cost_of_spinning(1500) - cost_of_spinning(1000)));
    rgrind_zero();
    spin(100);
    rgrind_dump_as("a label");
    spin(200);
    rgrind_toggle_collect();
    spin(400);
    rgrind_toggle_collect();
    rgrind_dump();
    rgrind_stop();
    spin(800);
    rgrind_start();
    spin(1600);
    return 0;
}
