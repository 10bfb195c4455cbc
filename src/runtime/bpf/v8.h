#pragma once

#include "walker.h"

struct v8_layout {
    __u64 start, end;
};

WALKER_FUNCTION bool v8_owns(const struct v8_layout *layout, __u64 address, bool is_in_file)
{
    return !is_in_file && address >= layout->start && address < layout->end;
}

WALKER_FUNCTION enum walker_step v8_step(struct walker *walker, const struct v8_layout *layout)
{
    return walker->at->pc >= layout->start ? WALKER_UNSURE : WALKER_LOST;
}
