// build: gcc -O2 -g -pthread
// Calls a small function N times.
#include "check.h"

DISTINCT static long step(long state) { return state * 31 + 7; }

int main(int argc, char **argv)
{
    long state = 0;
    for (long left = atol(argv[1]); left > 0; left--) state = step(state);
    printf("%ld\n", state);
}
