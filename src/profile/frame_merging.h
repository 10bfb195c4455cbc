/* Keeps one of each frame in a profile. It is for the builder. */
#pragma once

#include "profile/profile.h"

/* Returns the index in `frames` of one equal to `frame`, which is added if `numbers` lacks it. */
uint32_t profile_intern_frame(idmap *numbers, GArray *frames, const struct profile_frame *frame);

/* Provisional frames that have become equal by being placed are made one, and so are their stacks.
 * The tallies stay apart, for each to keep its serial. */
void profile_merge_equal_frames(struct profile *profile);
