/* What the builder can know of events only once all their samples are in. */
#pragma once

#include "profile/profile.h"

/* Gives each event its period, and scales up the weights of those that were multiplexed. */
void profile_finish_weights(struct profile *profile);
