/* The samples at each address, and in the calls that each address made. */
#pragma once

#include "profile/slice.h"

/* The samples of one event at an address, or in the calls from there to one function. */
struct call_cost {
    const struct profile_frame *frame;     /* NULL for the missing callers of cut stacks */
    const struct profile_function *callee; /* or NULL */
    unsigned event;                        /* its index among the events that were given */
    struct profile_amount amount;
};

/* Returns a GArray of call_cost for the samples of `events`, in order of function and then of
 * address. A call that recursion repeats in a stack counts once. */
GArray *profile_call_costs(const profile_slice *slice, GPtrArray *events);

/* The function that its frame is in, or NULL. */
static inline const struct profile_function *call_cost_function(const struct call_cost *cost)
{
    return cost->frame != NULL ? cost->frame->function : NULL;
}
