// After an edit of edit_old.cpp.
// `steady` has moved, `old_name` is renamed, one line is gone and one is new.
#define APART __attribute__((noinline))
volatile long sink;

namespace shop {
APART void steady(int n) {
    for (int i = 0; i < n; i++)
        sink += i;
}
APART void lookup(int n) {
    for (int i = 0; i < n; i++) {
        sink = i * 7 % 1000;
        for (int k = 0; k < 10; k++) sink += k; // inserted
        sink = sink + 1;
    }
}
APART void tidy(int n) {
    for (int i = 0; i < n; i++) {
        sink = i;
    }
}
APART void new_name(int n) {
    for (int i = 0; i < n; i++) sink += i * i;
}
}

int main() {
    shop::lookup(20000);
    shop::tidy(5000);
    shop::new_name(300000);
    shop::steady(40000);
}
