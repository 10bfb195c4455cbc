/* Adds to a profile what the CPU recorded along with each sample: its last branches, and the load
 * or store that was sampled. In a session, those records follow their sample.
 *
 * Each kind of detail is kept only if the profile has an array for it. */
#pragma once

#include "base/idmap.h"
#include "profile/profile.h"

struct sample_details {
    struct profile *profile;
    idmap branches, ranges; /* -> 1 + index in the profile's arrays */

    /* Of the last sample: */
    uint32_t serial; /* of its tally; PROFILE_NO_ID if its details are skipped */
    uint64_t weight;
    uint32_t newer_branch; /* the frame that its last branch so far came from; or PROFILE_NO_ID */
};

void sample_details_init(struct sample_details *self, struct profile *profile);
void sample_details_clear(struct sample_details *self);

/* The details from now on are of a sample that went to the tally with `serial`. */
void sample_details_begin(struct sample_details *self, uint32_t serial, uint64_t weight);

/* The details from now on are of no sample in the profile, and are dropped. */
void sample_details_skip(struct sample_details *self);

/* `from` and `to` are indexes of the profile's frames. A sample's branches come newest first. */
void sample_details_add_branch(struct sample_details *self, uint32_t from, uint32_t to,
                               uint64_t prediction);

void sample_details_add_access(struct sample_details *self, const struct session_access *record);
