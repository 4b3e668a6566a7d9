/* Counts the primes below 20,000. */
#include <stdio.h>

__attribute__((noinline)) static int is_prime(int n) {
    for (int d = 2; d * d <= n; d++)
        if (n % d == 0)
            return 0;
    return 1;
}

int main(void) {
    int count = 0;
    for (int n = 2; n < 20000; n++)
        count += is_prime(n);
    printf("%d\n", count);
    return 0;
}
