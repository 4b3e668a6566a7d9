// build: gcc -O1 -g
// Answers requests, and rejects every tenth.
#include <stdio.h>
#include <stdlib.h>

static char *read_request(int number) {
    char *text = malloc(4096);
    sprintf(text, "%s /item/%d", number % 10 ? "GET" : "BAD", number);
    return text;
}

__attribute__((noinline)) static int answer(int number) {
    char *request = read_request(number);
    if (request[0] != 'G')
        return 0;
    free(request);
    return 1;
}

int main(void) {
    int answered = 0;
    for (int number = 0; number < 50000; number++)
        answered += answer(number);
    return answered != 45000;
}
