// Before an edit; edit_new.cpp is after it.
#define APART __attribute__((noinline))
volatile long sink;

namespace shop {
APART void lookup(int n) {
    for (int i = 0; i < n; i++) {
        sink = i * 7 % 1000;
        sink = sink + 1;
    }
}
APART void tidy(int n) {
    for (int i = 0; i < n; i++) {
        sink = i;
        for (int j = 0; j < 20; j++) sink += j; // deleted
    }
}
APART void old_name(int n) {
    for (int i = 0; i < n; i++) sink += i * i;
}
APART void steady(int n) {
    for (int i = 0; i < n; i++)
        sink += i;
}
}

int main() {
    shop::lookup(20000);
    shop::tidy(5000);
    shop::old_name(300000);
    shop::steady(40000);
}
