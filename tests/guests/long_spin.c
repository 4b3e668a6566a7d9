// build: gcc -O2 -g -pthread
// Executes N billion instructions in one function, half in a million calls and half in one.
#include "check.h"

SPINNER(spin);

int main(int argc, char **argv)
{
    long half = atol(argv[1]) * 500000000;
    for (int i = 0; i < 1000000; i++) spin(half / 1000000 / 2 - 1);
    spin(half / 2 - 1);
}
