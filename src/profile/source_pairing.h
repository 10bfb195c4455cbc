/* Pairs the functions of a language in two profiles, whose sources may have been moved and edited.
 *
 * A file goes by as little of the end of its path as tells it from the other files of both
 * profiles. Functions of one name in one file pair off in order if both profiles have equally many,
 * and otherwise by their first lines. */
#pragma once

#include "profile/profile.h"

/* Returns, for each function of `profile`, a text that is equal to that of its partner in `other`;
 * or NULL if it is not in a source. The texts live as long as the profile. Free the array with
 * g_free(). */
const char **profile_pair_source_functions(const struct profile *profile,
                                           const struct profile *other);
