/* The other functions that can free a block of malloc()'s: those of C23, and each allocator's own.
 * Without these, such a block would look like a leak. */
#include "report.h"

#include <stdlib.h>

/* Returns the definition of `name` that `caller` would have had, which `*found` keeps; or NULL. */
static void *find(void **found, const char *name, const void *caller)
{
    static char none;
    void *symbol = __atomic_load_n(found, __ATOMIC_RELAXED);
    if (symbol == NULL) {
        symbol = next_symbol_for(name, caller) ?: &none;
        __atomic_store_n(found, symbol, __ATOMIC_RELAXED);
    }
    return symbol != &none ? symbol : NULL;
}

/* A program that finds one of these by a weak reference may have no allocator that defines it. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define HOOK_FREE(name, parameters, arguments)                      \
    EXPORTED void name parameters;                                  \
    void name parameters                                            \
    {                                                               \
        static void *found;                                         \
        void(*original) parameters = find(&found, #name, CALLER()); \
        report_free(block);                                         \
        if (original != NULL)                                       \
            original arguments;                                     \
        else                                                        \
            free(block);                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

HOOK_FREE(free_sized, (void *block, size_t size), (block, size))
HOOK_FREE(free_aligned_sized, (void *block, size_t alignment, size_t size),
          (block, alignment, size))
HOOK_FREE(dallocx, (void *block, int flags), (block, flags))
HOOK_FREE(sdallocx, (void *block, size_t size, int flags), (block, size, flags))
HOOK_FREE(tc_free, (void *block), (block))
HOOK_FREE(tc_free_sized, (void *block, size_t size), (block, size))
HOOK_FREE(mi_free, (void *block), (block))

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
HOOK_FREE(__libc_free, (void *block), (block))

/* This is jemalloc's realloc(). */
EXPORTED void *rallocx(void *old, size_t size, int flags);
void *rallocx(void *old, size_t size, int flags)
{
    static void *found;
    void *(*original)(void *, size_t, int) = find(&found, "rallocx", CALLER());
    if (original == NULL)
        return realloc(old, size);

    struct release release = report_begin_release(HEAP_FREE, old, 0);
    void *block = original(old, size, flags);
    report_end_release(release, block != NULL);
    return sampling_skips(size, CALLER()) ? block : report_block(block, size, CALLER());
}
