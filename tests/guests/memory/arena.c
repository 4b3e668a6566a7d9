// build: gcc -O1 -g
// An allocator of the program's own. With an argument, it announces its blocks by Valgrind's requests for pools.
enum { CREATE_MEMPOOL = 0x1303, MEMPOOL_ALLOC = 0x1305, MEMPOOL_FREE = 0x1306 };

static struct arena { char bytes[1 << 16]; long used; } arena;
static int announces;

static void request(long code, void *pool, void *block, long size) {
    volatile long words[6] = {code, (long)pool, (long)block, size};
    long answer = 0;
    if (announces)
        __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                         : "+d"(answer) : "a"(words) : "cc", "memory");
}

__attribute__((noipa)) void *carve(struct arena *from, long size) {
    void *block = from->bytes + from->used;
    from->used += size;
    request(MEMPOOL_ALLOC, from, block, size);
    return block;
}

__attribute__((noipa)) void give_back(struct arena *to, void *block) { request(MEMPOOL_FREE, to, block, 0); }

int main(int argc, char **argv) {
    announces = argc > 1;
    request(CREATE_MEMPOOL, &arena, 0, 0);
    for (int i = 0; i < 10; i++) {
        void *block = carve(&arena, 48);
        if (i >= 3)
            give_back(&arena, block);
    }
}
