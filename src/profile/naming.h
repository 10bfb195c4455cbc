/* Gives every frame its function. */
#pragma once

#include "profile/profile.h"

/* Names come from the session. Where it has none, they come from a debug file of the very build
 * that was recorded, if one has been installed since. */
void profile_name_frames(struct profile *profile);
