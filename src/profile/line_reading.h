/* Reads the debug information of several images at once, on all CPUs. */
#pragma once

#include "profile/profile.h"

/* Reads what the places of the selected samples will need, and with `has_callers` what those of
 * their stacks will. It changes no answer: it only makes profile_frame_place() quick. */
void profile_read_lines_ahead(struct profile *profile, bool has_callers);
