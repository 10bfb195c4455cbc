/* The page's samples. Time is cut into at most 10,000 slices, and samples that differ in nothing
 * else are merged within each. A comparison keeps no times. Samples whose stack can be shown
 * without a runtime's internals have two entries, in contexts that differ in "internals". */
#pragma once

#include "export/page.h"
#include "export/page_tree.h"

/* Sets "events", "processes", "threads", "contexts", "sliceNs", "sliceCount" and "entryCount".
 * Adds these columns, with a number for each entry:
 *   nodeSteps   its node, less that of the entry before;
 *   context
 *   spot        which `spots` gives for each frame of the later profile;
 *   slice       its first;
 *   moreSlices  that it is spread over;
 *   samples
 *   oddWeight   1 more than its weight, or 0 if that is its samples times the event's period.
 * Fails as export_page() does. */
bool page_samples_write(const struct page_request *request, const page_tree *tree,
                        const uint32_t *spots, page_data *data, GError **error);
