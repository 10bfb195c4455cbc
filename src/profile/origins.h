/* Notes which file each sample of a profile came from, so that oparchive can copy only the samples
 * that were selected. Until origins_begin() has been called for a profile, nothing is noted. */
#pragma once

#include "profile/profile.h"

/* Adds a profile_origin, which the other functions then add to. */
void origins_begin(struct profile *profile, const char *session, const char *file, bool is_segment,
                   struct session_window window);

/* The file's next sample went to the tally or arc with `serial`; or to none, if PROFILE_NO_ID. */
void origins_note_sample(struct profile *profile, uint32_t serial);

/* A sample of the tally with `serial` has this native stack. A `stack` of 0 is none. */
void origins_note_native_stack(struct profile *profile, uint32_t serial, uint32_t stack);

/* The file holds totals, gaps or coverage of the whole of `recording`. */
void origins_note_evidence(struct profile *profile, const struct profile_recording *recording);
