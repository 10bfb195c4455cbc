/* What an archive of a window of time says about a recording that the window cuts. The archive is
 * read without that window, and must get the caveats and verdicts that the original gets with it.
 *
 * So lengths of time are clipped. Counts and gaps are not: the judge uses only their ratios, and
 * takes those from the same records when it is given the window. */
#pragma once

#include "profile/profile.h"

/* Returns the totals of the part of `recording` that is in the profile's window. Its CPU time is an
 * estimate, or 0 if the recording has no usage records. */
struct session_totals archive_clip_totals(const struct profile *profile,
                                          const struct profile_recording *recording,
                                          struct session_totals totals);

/* Returns `usage`, which must overlap `window`, with only the span of time that is in both. */
struct session_usage archive_clip_usage(struct session_usage usage, struct session_window window);
