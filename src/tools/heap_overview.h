/* The overview that a report on a heap begins with, if its command line chose no event. */
#pragma once

#include "render/view.h"

/* Whether the report on `slice` begins with the overview. */
bool heap_overview_is_due(const profile_slice *slice);

/* Writes the three totals, and the top of each. Those are by line, unless `request` is for
 * functions or groups. */
void heap_overview_write(const struct view *view, const profile_slice *slice,
                         struct table_request request);
