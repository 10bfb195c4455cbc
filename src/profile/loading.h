/* Reads sessions into a profile, and notes what is wrong with their files. It is private to this
 * folder; query.h is the interface. */
#pragma once

#include "profile/query.h"

/* Fills `profile` from the sessions at `paths`, up to the point where samples can be selected. Its
 * frames have no functions yet. */
bool profile_load(struct profile *profile, const struct profile_query *query,
                  const GPtrArray *paths, GError **error);
