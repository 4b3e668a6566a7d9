// build: g++ -O1 -g -pthread
// Calls Foo::bar three times. Its arguments ask for more: see main.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <sys/random.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

struct Foo {
    __attribute__((noipa)) static void bar(unsigned rounds) {
        for (volatile unsigned i = 0; i < rounds; i = i + 1) {
        }
    }
};

__attribute__((noipa)) static void echo_lines() {
    char line[100];
    do {
        Foo::bar(1000);
        std::printf("pid %d\n", getpid());
        std::fflush(stdout);
    } while (std::fgets(line, sizeof line, stdin));
}

int main(int count, char **words) {
    for (int i = 0; i < 3; i++) Foo::bar(100);
    for (int i = 1; i < count; i++) {
        auto is = [&](const char *word) { return std::strcmp(words[i], word) == 0; };
        unsigned random = 0;
        if (is("fork") && fork() == 0) Foo::bar(1), _exit(0);
        if (is("fork")) wait(nullptr);
        if (is("thread")) std::thread(Foo::bar, 1).join();
        if (is("random") && getrandom(&random, sizeof random, 0) > 0) Foo::bar(random % 1000000);
        if (is("date")) std::printf("%ld\n", std::time(nullptr));
        if (is("input")) Foo::bar(std::getchar() & 0xff);
        if (is("lines")) echo_lines();
        if (is("abort")) std::abort();
    }
}
