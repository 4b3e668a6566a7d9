// build: gcc -O1 -g
// Nearly all the work of `outer` is inlined from `inner`.
volatile long sink;

static inline __attribute__((always_inline)) void inner(int rounds) {
    for (int i = 0; i < rounds; i++) sink += i;
}

__attribute__((noinline)) void outer(int rounds) {
    inner(rounds);
    sink++;
}

int main(int argc, char **argv) {
    outer(100000 + argc);
}
