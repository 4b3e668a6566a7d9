// build: gcc -O2 -g -pthread -Wl,-z,execstack
// Checks code that the compiler writes on the stack, for nested functions, at the same place with different contents.
#include "check.h"

DISTINCT static int apply(int (*function)(int)) { return function(5); }

DISTINCT static int adding(int amount)
{
    int add(int value) { return value + amount; }
    return apply(add);
}

DISTINCT static int multiplying(int factor)
{
    int multiply(int value) { return value * factor; }
    return apply(multiply);
}

int main(void)
{
    for (int i = 0; i < 200; i++) CHECK(adding(i) == 5 + i && multiplying(i) == 5 * i);
    return passed();
}
