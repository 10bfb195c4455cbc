/* opreport --diff: what changed between two profiles, in time or events, and not in shares. */
#pragma once

#include "render/view.h"

/* `table` is sorted, has a column for each event, and has been compared with an earlier one. */
void render_comparison(const struct view *view, const profile_table *table);
