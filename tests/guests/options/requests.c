// build: gcc -O2 -g -pthread
// Sends every client request of Valgrind's own headers. With an argument, it sends Cachegrind's instead.
#include "check.h"
#include <valgrind/callgrind.h>

SPINNER(dropped);
SPINNER(first);
SPINNER(hidden);
SPINNER(second);
SPINNER(stopped);
SPINNER(third);

int main(int argc, char **argv)
{
    printf("running %d\n", (int)RUNNING_ON_VALGRIND);
    printf("unknown %d\n", (int)VALGRIND_DO_CLIENT_REQUEST_EXPR(77, 0x5a5a0001, 0, 0, 0, 0, 0));
    printf("printed %d\n", VALGRIND_PRINTF("%s %5d %#lx %c%%\n", "text", -42, 1L << 40, 'z'));
    VALGRIND_DISCARD_TRANSLATIONS(main, 100);
    if (argc > 1) {
        stopped(500);
        VALGRIND_DO_CLIENT_REQUEST_STMT(0x43470000, 0, 0, 0, 0, 0);
        first(200);
        VALGRIND_DO_CLIENT_REQUEST_STMT(0x43470001, 0, 0, 0, 0, 0);
        return stopped(500), 0;
    }
    CALLGRIND_START_INSTRUMENTATION;
    dropped(100);
    CALLGRIND_ZERO_STATS;
    first(200);
    CALLGRIND_DUMP_STATS_AT("a label");
    CALLGRIND_TOGGLE_COLLECT;
    hidden(300);
    CALLGRIND_TOGGLE_COLLECT;
    second(400);
    CALLGRIND_DUMP_STATS;
    CALLGRIND_STOP_INSTRUMENTATION;
    stopped(500);
    CALLGRIND_START_INSTRUMENTATION;
    third(600);
}
