// build: gcc -O2 -g -pthread
// Answers lines from a terminal. `spin` computes until Ctrl-C, `fragile` lets Ctrl-C end it, and `quit` exits with 3.
#include "check.h"

static volatile sig_atomic_t was_interrupted;

static void note(int number, siginfo_t *info, void *context)
{
    const char *line = number == SIGINT ? "interrupted\n" : "continued\n";
    was_interrupted |= number == SIGINT;
    CHECK(write(1, line, strlen(line)) > 0);
}

int main(void)
{
    char line[64];
    int lines = 0;
    handle(SIGINT, note, SA_RESTART);
    handle(SIGCONT, note, SA_RESTART);
    printf("terminal: %d, foreground: %d\n", isatty(0), tcgetpgrp(0) == getpgrp());
    while (fgets(line, sizeof line, stdin) && strcmp(line, "quit\n")) {
        was_interrupted = 0;
        if (!strcmp(line, "fragile\n")) signal(SIGINT, SIG_DFL);
        printf("line %d\n", ++lines);
        while (!strcmp(line, "spin\n") && !was_interrupted) {}
    }
    return 3;
}
