/* What a recording asks of each perf event. */
#pragma once

#include "event/open.h"

enum stack_method {
    STACKS_NONE,
    STACKS_COPY,           /* the kernel copies the stack, and we unwind it */
    STACKS_FRAME_POINTERS, /* the kernel follows frame pointers */
    STACKS_DRIVER,         /* the driver walks it, and a stack that it cannot walk is copied */
    STACKS_AUTO,           /* the best of those that work here */
};

/* Returns the event that yields the side-band records of tasks and mappings, with each optional
 * feature that this kernel has. The functions below take those features from it. */
struct perf_event_attr attr_for_side_band(void);

/* Returns an event that yields nothing, until the caller sets the flag of some kind of record. */
struct perf_event_attr attr_for_records(const struct perf_event_attr *side_band);

/* Returns the event that samples `spec`. Unless `stacks` is STACKS_NONE, each sample has a call
 * chain and, where stacks can be unwound, the user registers and `copy_size` bytes of the user
 * stack. */
struct perf_event_attr attr_for_samples(const struct perf_event_attr *side_band,
                                        const struct event_spec *spec, enum stack_method stacks,
                                        size_t copy_size);

/* Returns an event that yields the records of tasks and mappings as `side_band` does, and no other.
 */
struct perf_event_attr attr_for_tasks(const struct perf_event_attr *side_band);

/* Returns an event through which the driver can write to a ring. */
struct perf_event_attr attr_for_driver(const struct perf_event_attr *side_band,
                                       bool with_kernel_chain);
