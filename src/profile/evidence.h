/* Adds to a profile the records that say how complete a recording is: its totals, its losses and
 * its gaps. The caveats of a report are worked out from these. */
#pragma once

#include "profile/profile.h"
#include "profile/recording.h"

/* `events` and `processes` give the profile's own for each number in the record's segment. A record
 * of any other kind is ignored. */
void evidence_add(struct profile *profile, struct profile_recording *recording,
                  const GPtrArray *events, const GPtrArray *processes,
                  struct session_record record);
