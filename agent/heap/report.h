/* Tells the recorder of allocations and releases. Each function leaves errno alone, and is safe in
 * a signal handler and after a fork. */
#pragma once

#include "channel.h"
#include "sampling.h"
#include "tracked.h"

/* Takes an allocation that has succeeded, and that sampling_skips() did not count. `type` is
 * HEAP_BLOCK, HEAP_MAPPING or HEAP_REMAPPING. */
void report_allocation(enum heap_record_type type, void *address, size_t size, const void *caller);

/* Likewise for a block, which may be NULL. Returns it. */
static inline void *report_block(void *block, size_t size, const void *caller)
{
    if (block != NULL)
        report_allocation(HEAP_BLOCK, block, size, caller);
    return block;
}

/* A release is begun before the call that makes it, since another thread may be given the same
 * address before that returns. It is ended once it is known whether the call failed. */
struct release {
    struct reservation reservation;
    enum heap_record_type type;
    const void *address;
    uint64_t time_ns;
};

/* `type` is HEAP_FREE, which needs no size; HEAP_UNMAP; or HEAP_MOVE. */
struct release report_begin_release(enum heap_record_type type, const void *address, size_t size);
void report_end_release(struct release release, bool has_succeeded);

/* Whether this thread is between those two. */
bool report_is_releasing(void);

/* For a block that is about to be freed, and that may be tracked. */
void report_tracked_free(const void *block);

/* For any block that is about to be freed. */
static inline void report_free(const void *block)
{
    if (tracked_may_have(block))
        report_tracked_free(block);
}

/* Whether the process has had an allocation reported. */
bool report_has_any(void);
