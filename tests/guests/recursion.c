// build: gcc -O2 -g -pthread
// Recurses N frames deep.
#include "check.h"

static long depth;

DISTINCT static void descend(long left)
{
    if (left > 1) descend(left - 1);
    NO_TAIL_CALL();
}

DISTINCT static void *start(void *unused) { return descend(depth), NULL; }

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    depth = atol(argv[1]);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 32 * depth + (1 << 20));
    pthread_setattr_default_np(&attributes);
    join(spawn(start, NULL));
    return passed();
}
