// build: gcc -O2 -g -pthread
// Checks what a garbage collector assumes: each readable mapping listed can be read, and the stack is where it is said.
#include "check.h"
#include <sys/auxv.h>

int main(int argc, char **argv)
{
    char line[4400], rights[5];
    unsigned long start, end, last = 0, stacks = 0, heaps = 0, small = (unsigned long)malloc(1);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        CHECK(sscanf(line, "%lx-%lx %4s", &start, &end, rights) == 3 && start >= last && (last = end) > start);
        if (rights[0] == 'r' && !strstr(line, "[v")) (void)*(volatile char *)start, (void)*(volatile char *)(end - 1);
        stacks += strstr(line, "[stack]") && start <= (unsigned long)line && (unsigned long)line < end;
        heaps += strstr(line, "[heap]") && start <= small && small < end;
    }
    CHECK(stacks == 1 && heaps == 1);

    pthread_attr_t attributes;
    void *base;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0 && pthread_attr_getstack(&attributes, &base, &size) == 0);
    CHECK((char *)base < line && line < (char *)base + size && size >= 1 << 20);
    CHECK(!strcmp((char *)getauxval(AT_EXECFN), argv[0]) && !strcmp((char *)getauxval(AT_PLATFORM), "x86_64"));
    CHECK(read(open("/proc/self/environ", O_RDONLY), line, sizeof line) > 0 && !strcmp(line, environ[0]));
    argv[0][0] = '#';
    CHECK(read(open("/proc/self/cmdline", O_RDONLY), line, sizeof line) > 0 && line[0] == '#');
    return passed();
}
