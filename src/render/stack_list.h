/* opreport --stacks: the heaviest stacks, each from its innermost frame outwards. */
#pragma once

#include "render/view.h"

/* `table` is at LEVEL_STACK, sorted, and has a column for each event. */
void render_stack_list(const struct view *view, const profile_table *table);
