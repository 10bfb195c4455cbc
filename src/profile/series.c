#include "profile/series.h"

/* A few runs cannot show more, and the factor would have no bound. */
#define CORRELATION_MAX 0.7

static bool can_be_run(const struct profile_recording *recording,
                       const struct profile_recording *first)
{
    bool is_job = recording->run.target == TARGET_COMMAND && recording->totals.wall_ns != 0 &&
                  recording->totals.is_stopped == 0 && recording->run.target_name[0] != '\0';
    return (is_job || (recording->run.flags & RUN_IN_SERIES) != 0) &&
           recording->run.target == first->run.target &&
           (recording->run.target != TARGET_COMMAND ||
            recording->run.target_name == first->run.target_name);
}

static double length_of(const struct profile_recording *recording)
{
    return (double)MAX(session_window_overlap(recording->span, recording->window), 1);
}

GArray *profile_series(const profile_slice *slice, const struct profile_event *event, bool is_rate)
{
    const struct profile *profile = slice->profile;
    g_autofree bool *is_drawn_on = profile_recordings_of(slice, event);
    GArray *runs = ARRAY_NEW(struct series_run);
    const struct profile_recording *first = NULL;
    double total_ns = 0;
    for (uint32_t i = 0; i < profile->recordings->len; i++) {
        const struct profile_recording *recording = profile_recording_at(profile, i);
        if (!is_drawn_on[i])
            continue;
        first = first ?: recording;
        if (!can_be_run(recording, first))
            return g_array_set_size(runs, 0);
        struct series_run run = {.recording = i, .scale = 1};
        g_array_append_val(runs, run);
        total_ns += length_of(recording);
    }

    ARRAY_FOR_EACH (struct series_run, run, runs) {
        if (is_rate)
            run->scale =
                total_ns / runs->len / length_of(profile_recording_at(profile, run->recording));
    }
    return runs->len > 1 ? runs : g_array_set_size(runs, 0);
}

uint64_t *profile_weights_by_recording(const profile_slice *slice,
                                       const struct profile_event *event)
{
    const struct profile *profile = slice->profile;
    uint64_t *weights = g_new0(uint64_t, profile->recordings->len);
    SLICE_FOR_EACH (tally, slice) {
        const struct profile_context *context = profile_context(profile, tally);
        if (context->event == event)
            weights[profile_context_recording(profile, context)->index] += tally->amount.weight;
    }
    return weights;
}

static double value_of(const struct series_run *run, const uint64_t *weights)
{
    return (double)weights[run->recording] * run->scale;
}

void series_add_likeness(struct series_likeness *sums, const GArray *runs, const uint64_t *weights)
{
    double mean = 0, previous = 0;
    ARRAY_FOR_EACH (const struct series_run, run, runs)
        mean += value_of(run, weights) / runs->len;
    ARRAY_FOR_EACH (const struct series_run, run, runs) {
        double difference = value_of(run, weights) - mean;
        sums->products += difference * previous;
        sums->squares += difference * difference;
        previous = difference;
    }
    sums->runs += runs->len;
    sums->series += runs->len > 0;
}

double series_spread(const GArray *runs, const uint64_t *weights)
{
    if (weights == NULL || runs->len == 0)
        return 0;
    struct series_likeness sums = {0};
    series_add_likeness(&sums, runs, weights);
    return sums.squares / (runs->len - 1);
}

/* Runs are taken to follow an autoregression of the first order. Its correlation comes out too low
 * in a short series, by (1 + 3 * correlation) / runs, which is put back. */
double series_drift(struct series_likeness sums)
{
    if (sums.squares == 0)
        return 1;
    double correlation = sums.products / sums.squares;
    correlation += (1 + 3 * correlation) * sums.series / sums.runs;
    correlation = CLAMP(correlation, 0, CORRELATION_MAX);
    return (1 + correlation) / (1 - correlation);
}
