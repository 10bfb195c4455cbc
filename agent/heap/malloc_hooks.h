/* What the rest of the library needs of C's allocation functions. */
#pragma once

#include "report.h"

/* Allocates a block that sampling_skips() did not count. */
void *malloc_hooks_sample(size_t size, const void *caller);

/* This is malloc(), for the code at `caller`. */
static inline void *malloc_hooks_allocate(size_t size, const void *caller)
{
    return sampling_skips(size, caller) ? next.malloc(size) : malloc_hooks_sample(size, caller);
}

/* Whether the program's calls of malloc() come here. They do not if it defines its own. */
bool malloc_hooks_are_used(void);
