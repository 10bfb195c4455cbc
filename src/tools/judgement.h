/* How every command prints the caveats of a profile. */
#pragma once

#include "profile/slice.h"

/* Prints a line for each of `caveats`, which the judge found in `slice`. */
void judgement_print_caveats(const profile_slice *slice, const GArray *caveats);

/* Prints a line for each caveat that profile_judge() finds. */
void judgement_print(const profile_slice *slice, const profile_slice *earlier);

/* For a command that has written a session, and is to judge it: opens the current session of
 * `directory`, from the segment numbered `first_segment`. */
const struct profile *judgement_open_written(const char *directory, uint64_t first_segment,
                                             bool may_open_files, GError **error);
