/* What a report on a heap begins with: its three totals, and the top of each. */
#pragma once

#include "render/view.h"

/* Writes the totals of `slice`, which has the heap's events. */
void render_heap_totals(const struct view *view, const profile_slice *slice);

/* Writes the first rows of a table of one of those events. */
void render_heap_top(const struct view *view, const profile_table *table);
