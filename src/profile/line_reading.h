/* Reads the debug information of several images at once, on all CPUs. */
#pragma once

#include "profile/slice.h"

/* Reads what the places of the samples of `slice` will need, and with `has_callers` what those of
 * their stacks will. It changes no answer: it only makes profile_frame_place() quick. */
void profile_read_lines_ahead(const profile_slice *slice, bool has_callers);
