/* The set of the addresses of the sampled blocks that have not been freed. It has no lock, so any
 * thread or signal handler may use it. A forked child's starts empty. */
#pragma once

#include "next.h"

enum { TRACKED_FILTER_BITS = 17 };

/* How many tracked addresses have each hash. Neighbours have neighbouring hashes, so a program that
 * frees in order reads this in order. */
extern HIDDEN uint8_t tracked_filter[1 << TRACKED_FILTER_BITS];

static inline uint8_t *tracked_filter_entry(const void *block)
{
    uintptr_t number = (uintptr_t)block >> 6;
    return &tracked_filter[(number ^ number >> TRACKED_FILTER_BITS) % sizeof tracked_filter];
}

/* It is true for every tracked block, and for few others. This is all that most frees cost. */
static inline bool tracked_may_have(const void *block)
{
    return !LIKELY(__atomic_load_n(tracked_filter_entry(block), __ATOMIC_RELAXED) == 0);
}

/* Has the kernel empty the set in each child. It must succeed before anything is added. */
bool tracked_prepare(void);

/* Fails if there is no room. The block may be there already. */
bool tracked_add(const void *block);

/* Returns whether the block was there. Its room stays taken, until tracked_free_room(). */
bool tracked_remove(const void *block);
void tracked_free_room(void);

uint32_t tracked_count(void);
