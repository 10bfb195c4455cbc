#pragma once

#include "walker.h"

struct hotspot_layout {
    __u64 start, end;
};

WALKER_FUNCTION bool hotspot_owns(const struct hotspot_layout *layout, __u64 address, bool is_in_file)
{
    return !is_in_file && address >= layout->start && address < layout->end;
}

WALKER_FUNCTION enum walker_step hotspot_step(struct walker *walker, const struct hotspot_layout *layout)
{
    return walker->at->pc >= layout->start ? WALKER_UNSURE : WALKER_LOST;
}
