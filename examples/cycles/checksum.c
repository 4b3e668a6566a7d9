#include <stdio.h>

#define MODULUS 65521u
unsigned modulus = MODULUS;

__attribute__((noinline)) unsigned checksum(const unsigned char *bytes, int length) {
    unsigned sum = 1;
    for (int i = 0; i < length; i++)
        sum = (sum * 256 + bytes[i]) % MODULUS;
    return sum;
}

int main(void) {
    static unsigned char text[1 << 20];
    printf("%u\n", checksum(text, sizeof text));
}
