#include "profile/series.h"

/* A few runs cannot show how alike neighbours are. So the estimate starts from what is usual on a
 * shared machine, which counts as much as so many runs. */
#define USUAL_CORRELATION 0.5
enum { USUAL_RUNS = 10 };

/* Near 1, the factor for drift would have no bound. */
#define CORRELATION_MAX 0.85

/* The profile keeps one copy of each text, so equal names are one pointer. */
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

static GArray *list_values(const GArray *runs, const uint64_t *weights)
{
    GArray *values = ARRAY_NEW(double);
    ARRAY_FOR_EACH (const struct series_run, run, runs) {
        double value = (double)weights[run->recording] * run->scale;
        g_array_append_val(values, value);
    }
    return values;
}

/* Sums over the values' differences from their mean. */
struct deviations {
    double squares, products; /* of each with itself, and with the one before */
    unsigned values, lists;
};

static void add_deviations(struct deviations *sums, const GArray *values)
{
    double mean = 0, previous = 0;
    ARRAY_FOR_EACH (const double, value, values)
        mean += *value / values->len;
    ARRAY_FOR_EACH (const double, value, values) {
        sums->squares += (*value - mean) * (*value - mean);
        sums->products += (*value - mean) * previous;
        previous = *value - mean;
    }
    sums->values += values->len;
    sums->lists += values->len > 0;
}

static double variance_of(const GArray *values)
{
    struct deviations sums = {0};
    add_deviations(&sums, values);
    return sums.squares / (values->len - 1);
}

double series_spread(const GArray *runs, const uint64_t *weights)
{
    if (weights == NULL || runs->len == 0)
        return 0;
    g_autoptr(GArray) values = list_values(runs, weights);
    return variance_of(values);
}

/* The values are taken to follow an autoregression of the first order. Its correlation comes out
 * too low in a short list, by (1 + 3 * correlation) / length, which is put back. */
static double drift_of(struct deviations sums, double usual_correlation)
{
    double measured = sums.squares > 0 ? sums.products / sums.squares : 0;
    measured += (1 + 3 * measured) * sums.lists / sums.values;
    double correlation =
        (measured * sums.values + usual_correlation * USUAL_RUNS) / (sums.values + USUAL_RUNS);
    correlation = CLAMP(correlation, 0, CORRELATION_MAX);
    return (1 + correlation) / (1 - correlation);
}

double series_drift(struct series_amounts earlier, struct series_amounts later)
{
    g_autoptr(GArray) before = list_values(earlier.runs, earlier.weights);
    g_autoptr(GArray) after = list_values(later.runs, later.weights);
    struct deviations sums = {0};
    add_deviations(&sums, before);
    add_deviations(&sums, after);
    return drift_of(sums, USUAL_CORRELATION);
}

static struct session_window span_of_run(struct series_amounts series, unsigned index)
{
    uint32_t recording = g_array_index(series.runs, struct series_run, index).recording;
    return profile_recording_at(series.profile, recording)->span;
}

/* Either may go first in each pair. */
bool series_are_paired(struct series_amounts earlier, struct series_amounts later)
{
    bool are_paired = earlier.runs->len == later.runs->len && earlier.runs->len > 0;
    uint64_t last_ns = 0;
    for (unsigned i = 0; are_paired && i < earlier.runs->len; i++) {
        uint64_t one_ns = span_of_run(earlier, i).since_ns,
                 other_ns = span_of_run(later, i).since_ns;
        are_paired = MIN(one_ns, other_ns) > last_ns && one_ns != other_ns;
        last_ns = MAX(one_ns, other_ns);
    }
    return are_paired;
}

static GArray *list_differences(struct series_amounts earlier, struct series_amounts later)
{
    g_autoptr(GArray) before = list_values(earlier.runs, earlier.weights);
    GArray *differences = list_values(later.runs, later.weights);
    for (unsigned i = 0; i < differences->len; i++)
        g_array_index(differences, double, i) -= g_array_index(before, double, i);
    return differences;
}

double series_paired_spread(struct series_amounts earlier, struct series_amounts later)
{
    g_autoptr(GArray) differences = list_differences(earlier, later);
    return variance_of(differences);
}

double series_paired_drift(struct series_amounts earlier, struct series_amounts later)
{
    g_autoptr(GArray) differences = list_differences(earlier, later);
    struct deviations sums = {0};
    add_deviations(&sums, differences);
    return drift_of(sums, 0);
}
