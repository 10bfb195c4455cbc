/* A sampled block of memory, as a report knows it. */
#pragma once

#include "profile/profile.h"

struct heap_block {
    const struct profile_thread *thread;
    uint32_t stack;
    uint64_t size, count, spread_ns, time_ns; /* see session_allocation */
};

static inline uint64_t heap_block_bytes(const struct heap_block *block)
{
    return session_heap_bytes(block->size, block->count);
}

/* The variance is that of a block that was sampled without regard to its neighbours. The library's
 * windows only lower it. */
static inline struct profile_amount heap_block_amount(const struct heap_block *block)
{
    double count = (double)block->count / SESSION_ONE_BLOCK, size = (double)block->size;
    return (struct profile_amount){
        .samples = 1,
        .weight = heap_block_bytes(block),
        .allocations = count,
        .variance = (float)MIN(size * size * count * MAX(count - 1, 0), 0x1p104),
    };
}

/* Takes a block that counts for one of the heap's events. */
typedef void (*heap_block_counter)(void *context, enum session_heap_role role,
                                   const struct heap_block *block);
