#include "profile/verdict.h"

#include "base/timespan.h"
#include "profile/balance.h"
#include "profile/caveats.h"

#include <math.h>

/* Three, not the usual two, because a report makes hundreds of comparisons at once. */
enum { STANDARD_ERRORS = 3 };

/* Two recordings that were given the same --duration differ by less. */
#define EQUAL_LENGTH_TOLERANCE 0.01

/* How much was recorded. */
struct extent {
    unsigned recordings;
    uint64_t length_ns;
    bool is_of_whole_jobs; /* each recording lasted just as long as its target did */
};

static bool covers_whole_job(const struct profile_recording *recording,
                             struct session_window window)
{
    const struct session_totals *totals = &recording->totals;
    if (session_window_cuts(window, recording->span) || totals->is_stopped != 0)
        return false;
    if (totals->watched_ns != 0)
        return true;
    return recording->run.target == TARGET_COMMAND || recording->run.target == TARGET_UNKNOWN;
}

static uint64_t length_in(const struct profile *profile, const struct profile_recording *recording)
{
    if (profile->flaws->len > 0)
        return recording->covered_ns;
    if (session_window_is_all(profile->window) && !profile_recording_is_wide(recording) &&
        recording->totals.wall_ns != 0)
        return recording->totals.wall_ns;
    return session_window_overlap(recording->span, profile->window);
}

static struct extent extent_of(const profile_slice *slice, const struct profile_event *event)
{
    const struct profile *profile = slice->profile;
    g_autofree bool *is_drawn_on = profile_recordings_of(slice, event);
    struct extent extent = {.is_of_whole_jobs = true};
    for (unsigned i = 0; i < profile->recordings->len; i++) {
        const struct profile_recording *recording = profile_recording_at(profile, i);
        if (!is_drawn_on[i])
            continue;
        extent.recordings++;
        extent.length_ns += length_in(profile, recording);
        extent.is_of_whole_jobs &= covers_whole_job(recording, profile->window);
    }
    return extent;
}

/* Whether the two are compared as rates. A job that took longer is what a comparison is to find, so
 * its length is never divided out. */
static bool are_rates(struct extent earlier, struct extent later)
{
    bool are_jobs = earlier.is_of_whole_jobs && later.is_of_whole_jobs;
    return !are_jobs && earlier.length_ns > 0 && later.length_ns > 0;
}

static struct comparison_terms choose_unit(struct extent earlier, struct extent later)
{
    double earlier_s = ns_to_seconds(earlier.length_ns), later_s = ns_to_seconds(later.length_ns);
    if (are_rates(earlier, later)) {
        if (fabs(later_s / earlier_s - 1) > EQUAL_LENGTH_TOLERANCE)
            return (struct comparison_terms){
                .unit = PER_SECOND, .earlier.units = earlier_s, .later.units = later_s};
    } else if (earlier.recordings != later.recordings && earlier.recordings > 0 &&
               later.recordings > 0) {
        return (struct comparison_terms){.unit = PER_RECORDING,
                                         .earlier.units = earlier.recordings,
                                         .later.units = later.recordings};
    }
    return (struct comparison_terms){.unit = PER_PROFILE, .earlier.units = 1, .later.units = 1};
}

/* An accident strikes some stretch of one recording. The other kinds come of how the target works,
 * so where both sides have them they hide about the same work. Late timers take a little from every
 * row alike, which matters only when they take much. */
static double uneven_share(const struct balance *own, const struct balance *other,
                           bool differ_in_modes)
{
    enum { LATE_TIMERS_PERCENT_MIN = 5 };
    double sum = 0;
    for (enum shortfall_kind kind = 0; kind < SHORTFALL_KINDS; kind++) {
        bool is_accident = kind == SHORT_LOST || kind == SHORT_THROTTLED || kind == SHORT_CPU ||
                           kind == SHORT_SOURCE;
        double share = own->of[kind].share - (is_accident ? 0 : other->of[kind].share);
        double least = kind == SHORT_UNEXPLAINED ? LATE_TIMERS_PERCENT_MIN : CAVEAT_PERCENT_MIN;
        if (share * 100 >= least && (kind != SHORT_KERNEL || differ_in_modes))
            sum += share;
    }
    return sum;
}

/* A rate is taken over the time that is there, so a stretch that is absent takes nothing from it.
 */
static bool lacks_unknown_amount(const struct profile *profile, bool is_rate)
{
    ARRAY_FOR_EACH (const struct profile_flaw, flaw, profile->flaws) {
        if (flaw->lack == FLAW_LACKS_SAMPLES || (flaw->lack == FLAW_LACKS_TIME && !is_rate))
            return true;
    }
    return false;
}

static double missing_weight(const profile_slice *slice, const struct profile_event *event,
                             double share, bool is_rate)
{
    if (share >= 1 || lacks_unknown_amount(slice->profile, is_rate))
        return INFINITY;
    g_autofree struct profile_amount *sums = profile_sum_by_event(slice);
    return (double)sums[event->index].weight * share / (1 - share);
}

struct comparison_terms profile_comparison_terms(const profile_slice *earlier,
                                                 const struct profile_event *earlier_event,
                                                 const profile_slice *later,
                                                 const struct profile_event *later_event)
{
    struct extent earlier_extent = extent_of(earlier, earlier_event);
    struct extent later_extent = extent_of(later, later_event);
    struct comparison_terms terms = choose_unit(earlier_extent, later_extent);
    bool is_rate = are_rates(earlier_extent, later_extent);
    struct balance before = profile_balance(earlier, earlier_event);
    struct balance after = profile_balance(later, later_event);
    bool differ_in_modes = earlier_event->recorded.flags != later_event->recorded.flags;

    terms.earlier.missing =
        missing_weight(earlier, earlier_event, uneven_share(&before, &after, differ_in_modes),
                       is_rate) /
        terms.earlier.units;
    terms.later.missing = missing_weight(later, later_event,
                                         uneven_share(&after, &before, differ_in_modes), is_rate) /
                          terms.later.units;
    return terms;
}

const char *comparison_unit_name(enum comparison_unit unit)
{
    static const char *const names[] = {[PER_RECORDING] = "recording", [PER_SECOND] = "second"};
    return names[unit];
}

/* A count of samples is taken to be Poisson: its variance is the count, times a weight squared. A
 * thousand threads that wait side by side are no better known than one, so theirs is larger. */
static double variance_of(struct profile_amount amount)
{
    double counted = (double)amount.weight * (double)amount.weight / (double)MAX(amount.samples, 1);
    return MAX(counted, (double)amount.joint_error * amount.joint_error) + amount.variance;
}

struct verdict verdict_on(const struct comparison_terms *terms, struct profile_amount before,
                          struct profile_amount after)
{
    const struct comparison_side *earlier = &terms->earlier, *later = &terms->later;
    struct verdict verdict = {
        .before = (double)before.weight / earlier->units,
        .after = (double)after.weight / later->units,
    };
    double change = verdict.after - verdict.before;
    double chance = STANDARD_ERRORS * sqrt(variance_of(before) / pow(earlier->units, 2) +
                                           variance_of(after) / pow(later->units, 2));
    verdict.percent = verdict.before > 0 ? change / verdict.before * 100 : 0;
    verdict.margin = chance + (change > 0 ? earlier->missing : later->missing);

    if (fabs(change) <= chance)
        verdict.kind = VERDICT_WITHIN_ERROR;
    else if (fabs(change) <= verdict.margin)
        verdict.kind = VERDICT_UNKNOWN;
    else
        verdict.kind = change > 0 ? VERDICT_MORE : VERDICT_LESS;
    return verdict;
}

const char *verdict_name(enum verdict_kind kind, const struct profile_event *event)
{
    bool is_time = profile_event_is_time(event);
    switch (kind) {
    case VERDICT_MORE:
        return is_time ? "slower" : "more";
    case VERDICT_LESS:
        return is_time ? "faster" : "fewer";
    case VERDICT_UNKNOWN:
        return "unknown";
    default:
        return "within error";
    }
}
