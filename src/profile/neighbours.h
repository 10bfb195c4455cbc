/* One function's callers and callees, from whole stacks. Unlike the arcs of call_graph.h, these
 * count a sample once however often recursion repeats a call in its stack. */
#pragma once

#include "profile/slice.h"

struct call_weight {
    uint64_t total; /* of the samples that passed through the call */
    uint64_t self;  /* the part of that which ended in the inner function of the two */
};

typedef struct {
    struct call_weight itself;             /* as if all its callers were one */
    struct call_weight *callers, *callees; /* by the index of the other function */
} function_neighbours;

function_neighbours function_neighbours_make(const profile_slice *slice,
                                             const struct profile_function *function);
void function_neighbours_clear(function_neighbours *neighbours);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(function_neighbours, function_neighbours_clear)
