// Stands for an unrelated edit. With `-include`, it moves a program's code, variables and heap by about PADDING bytes.
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

__asm__(".text; .skip " TEXT(PADDING) "; .data; .skip " TEXT(PADDING) "; .bss; .skip " TEXT(PADDING) "; .text");

__attribute__((constructor)) static void move_heap(void) {
    void *volatile block = __builtin_malloc(PADDING);
    (void)block;
}
