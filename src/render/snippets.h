/* opannotate --hot: the hottest few pieces of source, and the calls that were inlined there. */
#pragma once

#include "annotate/hot_spots.h"
#include "render/view.h"

/* `spots` are from profile_find_hot_spots(). */
void render_snippets(const struct view *view, const profile_table *table, const GArray *spots);
