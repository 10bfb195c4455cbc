/* The error of waiting time that many threads share.
 *
 * Threads that wait side by side are seen by the same looks, and begin and end their waits for the
 * same reasons, so their samples are not independent. However many there are, a profile has no more
 * independent observations than it has periods. */
#pragma once

#include "profile/profile.h"

/* Sets the `joint_error` of each tally. Call it once, when all sessions have been read. */
void profile_set_joint_errors(struct profile *profile);
