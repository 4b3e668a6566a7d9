// build: gcc -O1 -g -fno-builtin
// Asks for the C library to be skipped, as CodSpeed's integrations do for an interpreter. With an argument, too late.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rgrind.h>
#include <stdlib.h>

__attribute__((noipa)) static int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }

__attribute__((noipa)) static void sort(void) {
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof(int), compare);
}

int main(int count, char **words) {
    Dl_info library;
    dladdr(dlsym(RTLD_DEFAULT, "qsort"), &library);
    if (count > 1) rgrind_start(), sort();
    rgrind_request_(0x43540006, library.dli_fname, 0);
    rgrind_start();
    sort();
    rgrind_stop();
}
