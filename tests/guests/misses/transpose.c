// Transposes a matrix whose rows are N + PADDING numbers apart.
#include <stdio.h>
#include <stdlib.h>

#ifndef PADDING
#define PADDING 0
#endif
enum { N = 256, STRIDE = N + PADDING };
typedef double Row[STRIDE];

__attribute__((noinline)) static void transpose(Row *to, Row *from)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            to[j][i] = from[i][j];
}

int main(void)
{
    Row *from = calloc(N, sizeof(Row));
    Row *to = calloc(N, sizeof(Row));
    from[1][2] = 3;
    for (int round = 0; round < 20; round++) transpose(to, from);
    printf("%g\n", to[2][1]);
}
