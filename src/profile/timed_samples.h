/* A profile's samples one by one, in the order of their times. */
#pragma once

#include "profile/slice.h"

struct timed_sample {
    uint64_t time_ns; /* Unix time */
    uint64_t weight;
    const struct profile_tally *tally;
};

/* Returns a GArray of timed_sample for `event`, from a profile that has its moments. A record that
 * stands for many samples, as that of a long sleep does, is spread evenly over its time. */
GArray *profile_timed_samples(const profile_slice *slice, const struct profile_event *event);
