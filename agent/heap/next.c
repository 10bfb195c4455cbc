#include "next.h"

#include "sampling.h"
#include "sanitizer.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

static void find_and_free(void *block)
{
    if (next_find())
        next.free(block);
}

struct next_functions next = {.free = find_and_free};

struct code_range {
    uintptr_t start, end;
};

static struct code_range allocator;

static bool range_has(struct code_range range, const void *address)
{
    return (uintptr_t)address >= range.start && (uintptr_t)address < range.end;
}

/* `data` is a range that starts at the address that is sought, and becomes its segment. */
static int widen_to_segment(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    struct code_range *range = data;
    for (unsigned i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && range->start - start < header->p_memsz) {
            *range = (struct code_range){.start = start, .end = start + header->p_memsz};
            return 1;
        }
    }
    return 0;
}

static struct code_range segment_of(const void *address)
{
    struct code_range range = {.start = (uintptr_t)address, .end = (uintptr_t)address};
    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}

bool next_are_in_one_library(const void *one, const void *other)
{
    return range_has(segment_of(one), other);
}

bool next_is_in_allocator(const void *address)
{
    return range_has(allocator, address);
}

/* A search that fails allocates its message, and leaves that for the program's dlerror(). It takes
 * two calls to free it. */
static void *search(void *scope, const char *name)
{
    struct pause pause = sampling_pause();
    void *symbol = dlsym(scope, name);
    if (symbol == NULL && dlerror() != NULL)
        dlerror();
    sampling_resume(pause);
    return symbol;
}

void *next_symbol(const char *name)
{
    return search(RTLD_NEXT, name);
}

void *next_symbol_for(const char *name, const void *caller)
{
    void *symbol = next_symbol(name);
    Dl_info place;
    if (symbol != NULL || dladdr(caller, &place) == 0)
        return symbol;

    void *library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (library == NULL)
        return NULL;
    symbol = search(library, name);
    dlclose(library);
    return next_are_in_one_library(next_symbol_for, symbol) ? NULL : symbol;
}

bool next_find(void)
{
    static enum { UNSOUGHT, SEEKING, FOUND } state;
    if (state != UNSOUGHT)
        return state == FOUND;
    state = SEEKING;

    next.malloc = next_symbol("malloc");
    next.free = next_symbol("free");
    next.calloc = next_symbol("calloc");
    next.realloc = next_symbol("realloc");
    next.posix_memalign = next_symbol("posix_memalign");
    next.aligned_alloc = next_symbol("aligned_alloc");
    next.memalign = next_symbol("memalign");
    next.valloc = next_symbol("valloc");
    next.mmap = next_symbol(sizeof(long) == sizeof(off64_t) ? "mmap" : "mmap64");
    next.munmap = next_symbol("munmap");
    next.mremap = next_symbol("mremap");

    if (!sanitizer_is_present() &&
        !next_are_in_one_library(next.malloc, next_symbol("__libc_start_main")))
        allocator = segment_of(next.malloc);
    state = FOUND;
    return true;
}
