#pragma once

#include "walker.h"

struct cpython_layout {
    __u64 runtime;
};

WALKER_FUNCTION enum walker_turn cpython_capture(struct walker *walker,
                                                 const struct cpython_layout *layout)
{
    return walker->at->tid == layout->runtime ? WALKER_COMPLETE : WALKER_FAILED;
}
