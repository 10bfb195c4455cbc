/* Callgrind's format, for KCachegrind and callgrind_annotate. It holds calls, not stacks. */
#pragma once

#include "profile/slice.h"

#include <stdio.h>

/* Each event has two columns, its samples and its weight; the first is called Samples. Code that
 * was inlined is charged to the line that it was inlined into, or with `has_inlined_lines` to its
 * own file and line. */
void export_callgrind(FILE *out, const profile_slice *slice, bool has_inlined_lines);
