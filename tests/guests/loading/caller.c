// build: gcc -O2 -g -pthread
// Calls the library's function three times, by the linker's means or, given the library's path, through dlopen.
#include "check.h"
#ifdef DLOPEN
#include <dlfcn.h>
#endif

SPINNER(local_spin);
void library_spin(long rounds);

int main(int argc, char **argv)
{
    local_spin(100);
    for (volatile int i = 0; i < 3; i++) {
#ifdef DLOPEN
        void *library = dlopen(argv[1 + i % (argc - 1)], RTLD_NOW);
        CHECK(library);
        ((void (*)(long))dlsym(library, "library_entry"))(1000);
        CHECK(dlclose(library) == 0);
#else
        library_spin(1000);
#endif
    }
    return passed();
}
