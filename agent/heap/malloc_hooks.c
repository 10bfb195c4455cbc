/* C's allocation functions. Most calls count down, or test one byte, and jump to the next
 * definition. All else is in functions of its own, so that the usual path needs no frame. */
#include "malloc_hooks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#define RARE static __attribute__((noinline))

static bool was_called;

__attribute__((noinline)) void *malloc_hooks_sample(size_t size, const void *caller)
{
    __atomic_store_n(&was_called, true, __ATOMIC_RELAXED);
    return next_find() ? report_block(next.malloc(size), size, caller) : NULL;
}

EXPORTED void *malloc(size_t size)
{
    return malloc_hooks_allocate(size, CALLER());
}

RARE void free_tracked(void *block)
{
    report_tracked_free(block);
    next.free(block);
}

EXPORTED void free(void *block)
{
    if (tracked_may_have(block))
        free_tracked(block);
    else
        next.free(block);
}

/* A product that overflows is counted wrongly, but the call fails and so is never reported. */
RARE void *sample_calloc(size_t count, size_t size, const void *caller)
{
    return next_find() ? report_block(next.calloc(count, size), count * size, caller) : NULL;
}

EXPORTED void *calloc(size_t count, size_t size)
{
    if (sampling_skips(count * size, CALLER()))
        return next.calloc(count, size);
    return sample_calloc(count, size, CALLER());
}

/* It counts as a free and a new allocation, whether or not the block moves. */
RARE void *sample_realloc(void *old, size_t size, const void *caller)
{
    if (!next_find())
        return NULL;
    struct release release = report_begin_release(HEAP_FREE, old, 0);
    void *block = next.realloc(old, size);
    report_end_release(release, block != NULL || size == 0);
    return sampling_skips(size, caller) ? block : report_block(block, size, caller);
}

EXPORTED void *realloc(void *block, size_t size)
{
    if (!tracked_may_have(block) && sampling_skips(size, CALLER()))
        return next.realloc(block, size);
    return sample_realloc(block, size, CALLER());
}

/* mimalloc's would not call realloc(). This does, since that may be the program's own. */
EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(block, total); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    errno = ENOMEM;
    return NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (sampling_skips(size, CALLER()))
        return next.posix_memalign(block, alignment, size);
    int failure = next_find() ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (failure == 0)
        report_block(*block, size, CALLER());
    return failure;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    if (sampling_skips(size, CALLER()))
        return next.aligned_alloc(alignment, size);
    return next_find() ? report_block(next.aligned_alloc(alignment, size), size, CALLER()) : NULL;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    if (sampling_skips(size, CALLER()))
        return next.memalign(alignment, size);
    return next_find() ? report_block(next.memalign(alignment, size), size, CALLER()) : NULL;
}

EXPORTED void *valloc(size_t size)
{
    if (sampling_skips(size, CALLER()))
        return next.valloc(size);
    return next_find() ? report_block(next.valloc(size), size, CALLER()) : NULL;
}

EXPORTED void *pvalloc(size_t size)
{
    static void *(*next_pvalloc)(size_t size);
    if (next_pvalloc == NULL)
        next_pvalloc = next_symbol("pvalloc");
    void *block = next_find() && next_pvalloc != NULL ? next_pvalloc(size) : NULL;
    return sampling_skips(size, CALLER()) ? block : report_block(block, size, CALLER());
}

bool malloc_hooks_are_used(void)
{
    if (!__atomic_load_n(&was_called, __ATOMIC_RELAXED)) {
        struct pause pause = sampling_pause();
        void *volatile block = malloc(1);
        free(block);
        sampling_resume(pause);
    }
    return __atomic_load_n(&was_called, __ATOMIC_RELAXED);
}
