// build: g++ -O1 -g -pthread
// Reads 1,000 cold lines of each kind of data, twice: each is too large for D1, so each has at least 2,000 misses.
#include <cstdlib>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

constexpr size_t SIZE = 64 * 1000;
alignas(64) char table[SIZE];

#define KEEP __attribute__((noipa))

KEEP void walk(const volatile void *data)
{
    for (size_t at = 0; at < 2 * SIZE; at += 64) (void)static_cast<const volatile char *>(data)[at % SIZE];
}

KEEP void use_and_free(void *block)
{
    walk(block);
    free(block);
}

KEEP void by_malloc()
{
    for (int round = 0; round < 3; round++) use_and_free(malloc(SIZE));
}

KEEP void by_calloc() { use_and_free(calloc(SIZE / 8, 8)); }
KEEP void by_realloc(void *small) { use_and_free(realloc(small, SIZE)); }
KEEP void by_aligned_alloc() { use_and_free(aligned_alloc(64, SIZE)); }

KEEP void by_posix_memalign()
{
    void *block;
    if (posix_memalign(&block, 4096, SIZE) == 0) use_and_free(block);
}

KEEP void by_vector()
{
    std::vector<char> bytes(SIZE);
    walk(bytes.data());
}

KEEP void *on_stack(void *)
{
    char bytes[SIZE];
    bytes[0] = 0;
    walk(bytes);
    return nullptr;
}

int main()
{
    walk(table);
    by_malloc();
    by_calloc();
    by_realloc(malloc(16));
    by_aligned_alloc();
    by_posix_memalign();
    by_vector();
    on_stack(nullptr);
    pthread_t thread;
    pthread_create(&thread, nullptr, on_stack, nullptr);
    pthread_join(thread, nullptr);
    int file = open("mapped.bin", O_RDONLY);
    if (file < 0) return 1;
    walk(mmap(nullptr, SIZE, PROT_READ, MAP_PRIVATE, file, 0));
}
