/* Callers and callees, from a profile's arcs. */
#pragma once

#include "profile/table.h"

/* Gives every row of an unsorted table of functions its `callers`, smallest first, and its
 * `callees`, largest first. Among those is one for its own samples, with row_is_self(). Functions
 * that only call others get rows too. Recursion counts once for each frame. */
void profile_table_link_calls(profile_table *table);

static inline bool row_is_self(const struct row *callee)
{
    return callee->name != NULL;
}
