/* The page's samples. Those that differ in nothing else are merged within each slice of time, into
 * an entry. A sample has an entry for each different variant of its stack, and the entry's context
 * says which variants those are. */
#pragma once

#include "export/page_parts.h"

/* Sets "contexts", "arcs" and "entryCount". Adds these columns, with a number for each entry:
 *   nodeSteps    its node, less that of the entry before;
 *   context
 *   chargedSpot  0 if opreport --lines charges its own innermost frame; otherwise 1 more than the
 *                spot of the caller that is charged;
 *   slice        its first;
 *   moreSlices   that it is spread over;
 *   samples
 *   oddWeight    1 more than its weight, or 0 if that is its samples times the event's period;
 *   error, jointError  see struct profile_amount;
 *   blocks       its `allocations`, in 1024ths, since their fractions add up. */
void page_samples_write(const struct page_parts *parts, page_data *data);
