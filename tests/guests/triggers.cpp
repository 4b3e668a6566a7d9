// build: g++ -O2 -g -pthread
// Functions whose names a pattern must tell apart. Each spins for a number of rounds that identifies it.
#include "check.h"
#include <stdexcept>
#include <utility>

SPINNER(spin);

struct Foo {
    DISTINCT void bar(int) { spin(100), ++calls; }
    DISTINCT void bar(double) const { spin(200), ++calls; }
    template <class T> DISTINCT void bar(T *) { spin(400), ++calls; }
    DISTINCT void barrier() { spin(800), ++calls; }
    __attribute__((always_inline)) void only_inlined() { calls = calls * 3 + 1; }
    mutable volatile int calls;
};

__attribute__((cold, noipa)) static void rarely() { spin(10); }

DISTINCT void with_cold_part(bool is_rare)
{
    if (is_rare) rarely(), rarely();
    spin(20);
    NO_TAIL_CALL();
}

DISTINCT void thrower(int depth)
{
    if (depth == 0) throw std::runtime_error("thrown");
    if (depth > 0) thrower(depth - 1);
    NO_TAIL_CALL();
}

DISTINCT static void *in_thread(void *) { return spin(1600), nullptr; }

DISTINCT void outer(Foo &foo)
{
    foo.barrier();
    join(spawn(in_thread, nullptr));
    NO_TAIL_CALL();
}

DISTINCT void after_catch() { spin(3200); NO_TAIL_CALL(); }

int main()
{
    Foo foo{};
    foo.bar(1);
    std::as_const(foo).bar(1.0);
    foo.bar("");
    foo.only_inlined();
    outer(foo);
    with_cold_part(true);
    try {
        thrower(5);
    } catch (const std::exception &) {
    }
    after_catch();
    return passed();
}
