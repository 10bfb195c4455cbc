/* copies mapped|generated COUNT: runs that many copies of one function, for about 0.2 ms each.
 * Each is a mapping of this file, or is in anonymous memory and named in a perf map. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE_SIZE = 128, TURNS = 200000 };

static __attribute__((noinline, aligned(CODE_SIZE))) void spin(void)
{
    for (long i = 0; i < TURNS; i++)
        __asm__ volatile("" : "+r"(i));
}

static char *map(size_t size, int access, int fd, size_t offset)
{
    char *memory = mmap(NULL, size, access | PROT_READ | PROT_EXEC,
                        MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, (off_t)offset);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    return memory;
}

static void run_mapped(size_t count)
{
    Dl_info self;
    dladdr((void *)spin, &self);
    size_t page = (size_t)getpagesize(), offset = (uintptr_t)spin - (uintptr_t)self.dli_fbase;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    while (count-- > 0)
        ((void (*)(void))(map(page, 0, fd, offset - offset % page) + offset % page))();
}

static void run_generated(size_t count)
{
    char path[64], *code = map(count * CODE_SIZE, PROT_WRITE, -1, 0);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *names = fopen(path, "wxe");
    if (names == NULL)
        err(1, "%s", path);

    for (size_t i = 0; i < count; i++, code += CODE_SIZE) {
        memcpy(code, (void *)spin, CODE_SIZE);
        __builtin___clear_cache(code, code + CODE_SIZE);
        fprintf(names, "%lx %x function_%zu\n", (uintptr_t)code, CODE_SIZE, i);
        ((void (*)(void))code)();
    }
    fclose(names);
    sleep(1); /* for the recorder to find it */
    unlink(path);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: copies mapped|generated COUNT");
    (strcmp(argv[1], "mapped") == 0 ? run_mapped : run_generated)(strtoul(argv[2], NULL, 10));
    return 0;
}
