// build: gcc -O0 -g
// Direct recursion, and cycles of two and of three functions that are each entered at two places.
#include <stdio.h>

long leaf(long n) {
    volatile long sum = 0;
    for (long i = 0; i < n; i++) sum += i;
    return sum;
}

long fib(int n) { return n < 2 ? leaf(5) : fib(n - 1) + fib(n - 2); }

long odd(int n);
long even(int n) { return n ? odd(n - 1) + leaf(400) : 1; }
long odd(int n) { return n ? even(n - 1) + leaf(200) : 0; }

long expr(int depth);
long factor(int depth) { return depth ? expr(depth - 1) : leaf(30); }
long term(int depth) { return factor(depth) + leaf(20); }
long expr(int depth) { return term(depth) + term(depth) + leaf(10); }

int main(void) {
    printf("%ld\n", fib(20) + even(300) + odd(101) + expr(9) + factor(7));
}
