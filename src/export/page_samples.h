/* The page's samples. Time is cut into at most 10,000 slices, and samples that differ in nothing
 * else are merged within each. A comparison keeps no times. */
#pragma once

#include "export/page.h"
#include "export/page_tree.h"

/* Sets "events", "processes", "threads", "contexts", "sliceNs", "sliceCount" and "entryCount".
 * Appends seven columns, with a number for each entry:
 *   - its node, less that of the entry before;
 *   - its context;
 *   - its spot, which `spots` gives for each frame of the later profile;
 *   - its first slice, less that of the entry before if those three are the same;
 *   - how many more slices it is spread over;
 *   - its samples;
 *   - its weight, or 0 if that is its samples times the event's period, or else 1 more.
 * Fails if the earlier profile lacks one of the events. */
bool page_samples_write(const struct page_request *request, const page_tree *tree,
                        const uint32_t *spots, json_t *head, GByteArray *columns, GError **error);
