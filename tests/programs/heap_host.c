/* heap_host LIBRARY: a program in C that opens a library in C++ for itself alone, and runs it. With
 * OWN_MALLOC, it has an allocator of its own instead. */
#include <dlfcn.h>
#include <stddef.h>

#ifdef OWN_MALLOC
void *malloc(size_t size)
{
    static _Alignas(16) char arena[1 << 24];
    static size_t used;
    void *block = arena + used;
    used += (size + 31) & ~(size_t)15;
    return block;
}

void free(void *block)
{
    (void)block;
}

int main(void)
{
    return malloc(1) == NULL;
}
#else
int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(void) = library != NULL ? dlsym(library, "run") : NULL;
    return run != NULL ? run() : 1;
}
#endif
