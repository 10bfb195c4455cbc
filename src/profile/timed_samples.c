#include "profile/timed_samples.h"

GArray *profile_timed_samples(const profile_slice *slice, const struct profile_event *event)
{
    const struct profile *profile = slice->profile;
    g_autofree const struct profile_tally **tallies = profile_tallies_by_serial(slice);
    GArray *samples = ARRAY_NEW(struct timed_sample);
    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments) {
        const struct profile_tally *tally = tallies[moment->serial];
        if (tally == NULL || profile_context(profile, tally)->event != event)
            continue;
        uint64_t count = moment->amount.samples, weight = moment->amount.weight;
        for (uint64_t i = 0; i < count; i++) {
            struct timed_sample sample = {
                .time_ns = moment->time_ns + moment->duration_ns / count * i,
                .weight = weight / count + (i < weight % count),
                .tally = tally,
            };
            g_array_append_val(samples, sample);
        }
    }
    array_sort_by_first_word(samples);
    return samples;
}
