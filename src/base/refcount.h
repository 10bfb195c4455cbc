/* A count of the references to an object that several threads share. It starts at 1. */
#pragma once

#include <stdbool.h>

typedef unsigned refcount;

static inline void refcount_take(refcount *count)
{
    __atomic_add_fetch(count, 1, __ATOMIC_RELAXED);
}

/* Returns whether that was the last reference, so that the caller must free the object. */
static inline bool refcount_drop(refcount *count)
{
    return __atomic_sub_fetch(count, 1, __ATOMIC_ACQ_REL) == 0;
}

/* Whether the caller's reference is the only one. */
static inline bool refcount_is_sole(const refcount *count)
{
    return __atomic_load_n(count, __ATOMIC_ACQUIRE) == 1;
}
