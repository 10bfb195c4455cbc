#include "profile/verdict.h"

#include "base/timespan.h"
#include "profile/balance.h"
#include "profile/caveats.h"
#include "profile/distributions.h"

#include <math.h>

/* Three, not the usual two, because a report makes hundreds of comparisons at once. */
enum { STANDARD_ERRORS = 3 };

/* With runs: how often chance may make the total seem to have grown, and likewise any of the rows.
 * It may make them seem to have shrunk as often. */
#define FALSE_GROWTH_CHANCE 0.01

/* How often a change of the size that runs were asked for may still be missed. */
#define MISS_CHANCE 0.05

/* How much was recorded. */
struct extent {
    unsigned recordings;
    uint64_t length_ns;
    bool is_of_whole_jobs; /* each recording lasted just as long as its target did... */
    uint64_t skipped_ns;   /* ...but for this much at its start */
    bool is_window, has_failed_run;
    bool has_stopped_command, has_finished_command; /* whose end is in the window */
};

static bool covers_whole_job(const struct profile *profile,
                             const struct profile_recording *recording)
{
    const struct session_totals *totals = &recording->totals;
    struct session_window window = recording->window;
    window.since_ns = profile->skipped_ns != 0 ? 0 : window.since_ns;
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
    return session_window_overlap(recording->span, recording->window);
}

static struct extent extent_of(const profile_slice *slice, const struct profile_event *event)
{
    const struct profile *profile = slice->profile;
    g_autofree bool *is_drawn_on = profile_recordings_of(slice, event);
    struct extent extent = {
        .is_of_whole_jobs = true,
        .skipped_ns = profile->skipped_ns,
        .is_window = !session_window_is_all(profile->window),
    };
    for (unsigned i = 0; i < profile->recordings->len; i++) {
        const struct profile_recording *recording = profile_recording_at(profile, i);
        if (!is_drawn_on[i])
            continue;
        extent.recordings++;
        extent.length_ns += length_in(profile, recording);
        extent.is_of_whole_jobs &= covers_whole_job(profile, recording);
        extent.has_failed_run |= profile_run_has_failed(recording);
        if (recording->run.target == TARGET_COMMAND &&
            recording->window.until_ns >= recording->span.until_ns) {
            extent.has_stopped_command |= recording->totals.is_stopped != 0;
            extent.has_finished_command |= recording->totals.is_stopped == 0;
        }
    }
    return extent;
}

/* Whether the two are compared as rates. A job that took longer is what a comparison is to find, so
 * its length is never divided out. */
static bool are_rates(struct extent earlier, struct extent later)
{
    bool are_jobs = earlier.is_of_whole_jobs && later.is_of_whole_jobs &&
                    earlier.skipped_ns == later.skipped_ns;
    return !are_jobs && earlier.length_ns > 0 && later.length_ns > 0;
}

static struct comparison_terms choose_unit(struct extent earlier, struct extent later,
                                           bool has_runs)
{
    double earlier_s = ns_to_seconds(earlier.length_ns), later_s = ns_to_seconds(later.length_ns);
    if (are_rates(earlier, later)) {
        if (fabs(later_s / earlier_s - 1) > EQUAL_LENGTH_TOLERANCE || has_runs ||
            (earlier.is_window && later.is_window))
            return (struct comparison_terms){
                .unit = PER_SECOND, .earlier.units = earlier_s, .later.units = later_s};
    } else if ((earlier.recordings != later.recordings || has_runs) && earlier.recordings > 0 &&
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

/* One profile's side of a comparison, while the terms are being set. */
struct side {
    const profile_slice *slice;
    const struct profile_event *event;
    struct extent extent;
    struct balance balance;
    GArray *runs; /* of series_run */
};

static struct side describe_side(const profile_slice *slice, const struct profile_event *event)
{
    return (struct side){
        .slice = slice,
        .event = event,
        .extent = extent_of(slice, event),
        .balance = profile_balance(slice, event),
    };
}

static struct profile_amount total_of(const profile_slice *slice, const struct profile_event *event)
{
    g_autofree struct profile_amount *sums = profile_sum_by_event(slice);
    return sums[event->index];
}

static double missing_weight(const struct side *own, const struct side *other, bool is_rate)
{
    bool differ_in_modes = own->event->recorded.flags != other->event->recorded.flags;
    double share = uneven_share(&own->balance, &other->balance, differ_in_modes);
    if (share >= 1 || lacks_unknown_amount(own->slice->profile, is_rate) ||
        own->extent.has_failed_run)
        return INFINITY;
    return (double)total_of(own->slice, own->event).weight * share / (1 - share);
}

/* A single job is taken to vary as the runs of the other side do. */
static bool has_spread(const struct side *side, bool is_rate)
{
    return side->runs->len > 0 || (side->extent.recordings == 1 && !is_rate);
}

static void count_runs(struct comparison_side *counted, const struct side *side)
{
    struct profile_amount total = total_of(side->slice, side->event);
    counted->runs = side->extent.recordings;
    counted->sample_weight = (double)total.weight / (double)MAX(total.samples, 1);
}

/* Each side has its own variance, so the one with fewer runs decides how well the sum is known. */
static unsigned degrees_of(unsigned earlier_runs, unsigned later_runs, bool is_paired)
{
    unsigned fewer = MIN(earlier_runs, later_runs);
    return fewer > 1 && !is_paired ? 2 * (fewer - 1) : MAX(earlier_runs, later_runs) - 1;
}

static struct margin_rule rule_for_runs(const struct comparison_terms *terms, bool is_paired,
                                        double drift)
{
    unsigned degrees = degrees_of(terms->earlier.runs, terms->later.runs, is_paired);
    return (struct margin_rule){.errors = student_quantile(FALSE_GROWTH_CHANCE, degrees),
                                .degrees = degrees,
                                .drift = drift};
}

static void set_terms_of_runs(struct comparison_terms *terms, const struct side *before,
                              const struct side *after)
{
    count_runs(&terms->earlier, before);
    count_runs(&terms->later, after);
    g_autofree uint64_t *old_weights = profile_weights_by_recording(before->slice, before->event);
    g_autofree uint64_t *new_weights = profile_weights_by_recording(after->slice, after->event);
    struct series_amounts earlier = {
        .profile = before->slice->profile, .runs = before->runs, .weights = old_weights};
    struct series_amounts later = {
        .profile = after->slice->profile, .runs = after->runs, .weights = new_weights};

    terms->has_runs = true;
    terms->is_paired = series_are_paired(earlier, later);
    terms->for_total = terms->for_rows = rule_for_runs(terms, false, series_drift(earlier, later));
    if (terms->is_paired)
        terms->for_total = rule_for_runs(terms, true, series_paired_drift(earlier, later));
}

struct comparison_terms profile_comparison_terms(const profile_slice *earlier,
                                                 const struct profile_event *earlier_event,
                                                 const profile_slice *later,
                                                 const struct profile_event *later_event)
{
    struct side before = describe_side(earlier, earlier_event);
    struct side after = describe_side(later, later_event);
    bool is_rate = are_rates(before.extent, after.extent);
    g_autoptr(GArray) earlier_runs = before.runs = profile_series(earlier, earlier_event, is_rate);
    g_autoptr(GArray) later_runs = after.runs = profile_series(later, later_event, is_rate);
    bool has_runs = earlier_runs->len + later_runs->len > 0 && has_spread(&before, is_rate) &&
                    has_spread(&after, is_rate);

    struct comparison_terms terms = choose_unit(before.extent, after.extent, has_runs);
    terms.is_rate = is_rate;
    terms.has_unfinished_runs =
        (before.extent.has_stopped_command || after.extent.has_stopped_command) &&
        (before.extent.has_finished_command || after.extent.has_finished_command);
    terms.earlier.missing = missing_weight(&before, &after, is_rate) / terms.earlier.units;
    terms.later.missing = missing_weight(&after, &before, is_rate) / terms.later.units;
    terms.for_total.errors = terms.for_rows.errors = STANDARD_ERRORS;
    if (has_runs)
        set_terms_of_runs(&terms, &before, &after);
    return terms;
}

void comparison_terms_count_rows(struct comparison_terms *terms, unsigned count)
{
    if (terms->has_runs)
        terms->for_rows.errors =
            student_quantile(FALSE_GROWTH_CHANCE / MAX(count, 1), terms->for_rows.degrees);
}

void change_measure_total(struct change *change, const struct comparison_terms *terms,
                          struct series_amounts earlier, struct series_amounts later)
{
    change->is_total = true;
    if (terms->is_paired) {
        change->spread_before = change->spread_after = series_paired_spread(earlier, later) / 2;
        return;
    }
    change->spread_before = series_spread(earlier.runs, earlier.weights);
    change->spread_after = series_spread(later.runs, later.weights);
}

struct change profile_total_change(const struct comparison_terms *terms,
                                   const profile_slice *earlier,
                                   const struct profile_event *earlier_event,
                                   const profile_slice *later,
                                   const struct profile_event *later_event)
{
    g_autoptr(GArray) old_runs = profile_series(earlier, earlier_event, terms->is_rate);
    g_autoptr(GArray) new_runs = profile_series(later, later_event, terms->is_rate);
    g_autofree uint64_t *old_weights = profile_weights_by_recording(earlier, earlier_event);
    g_autofree uint64_t *new_weights = profile_weights_by_recording(later, later_event);
    struct change change = {.before = total_of(earlier, earlier_event),
                            .after = total_of(later, later_event)};
    change_measure_total(&change, terms,
                         (struct series_amounts){.runs = old_runs, .weights = old_weights},
                         (struct series_amounts){.runs = new_runs, .weights = new_weights});
    return change;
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

static const struct margin_rule *rule_for(const struct comparison_terms *terms,
                                          struct change change)
{
    return change.is_total ? &terms->for_total : &terms->for_rows;
}

/* The variance of one run's weight, for each unit. Runs that agree to the sample do so by luck. */
static double variance_of_run(const struct comparison_side *side, double spread)
{
    return MAX(spread, pow(side->sample_weight, 2)) * pow(side->runs / side->units, 2);
}

struct run_variances {
    double before, after;
};

static struct run_variances variances_of_runs(const struct comparison_terms *terms,
                                              struct change change)
{
    double drift = rule_for(terms, change)->drift;
    double before = drift * variance_of_run(&terms->earlier, change.spread_before);
    double after = drift * variance_of_run(&terms->later, change.spread_after);
    return (struct run_variances){.before = terms->earlier.runs > 1 ? before : after,
                                  .after = terms->later.runs > 1 ? after : before};
}

/* The variance of the difference between the two weights, for each unit. */
static double variance_of_change(const struct comparison_terms *terms, struct change change)
{
    const struct comparison_side *earlier = &terms->earlier, *later = &terms->later;
    if (!terms->has_runs)
        return variance_of(change.before) / pow(earlier->units, 2) +
               variance_of(change.after) / pow(later->units, 2);
    struct run_variances variances = variances_of_runs(terms, change);
    return variances.before / earlier->runs + variances.after / later->runs;
}

struct verdict verdict_on(const struct comparison_terms *terms, struct change change)
{
    const struct comparison_side *earlier = &terms->earlier, *later = &terms->later;
    struct verdict verdict = {
        .before = (double)change.before.weight / earlier->units,
        .after = (double)change.after.weight / later->units,
        .chance = rule_for(terms, change)->errors * sqrt(variance_of_change(terms, change)),
    };
    double growth = verdict.after - verdict.before;
    verdict.percent = verdict.before > 0 ? growth / verdict.before * 100 : 0;
    verdict.margin = verdict.chance + (growth > 0 ? earlier->missing : later->missing);

    if (fabs(growth) <= verdict.chance)
        verdict.kind = VERDICT_WITHIN_ERROR;
    else if (fabs(growth) <= verdict.margin)
        verdict.kind = VERDICT_UNKNOWN;
    else
        verdict.kind = growth > 0 ? VERDICT_MORE : VERDICT_LESS;
    return verdict;
}

/* A few runs often seem steadier than the machine is, so the spread is taken at its upper end. */
unsigned verdict_runs_needed(const struct comparison_terms *terms, struct change change,
                             double percent)
{
    struct run_variances variances = variances_of_runs(terms, change);
    double variance =
        (variances.before + variances.after) * variance_upper_factor(terms->for_total.degrees);
    double size = (double)change.before.weight / terms->earlier.units * percent / 100;

    unsigned too_few = 1, enough = VERDICT_RUNS_MAX;
    while (enough - too_few > 1) {
        unsigned runs = too_few + (enough - too_few) / 2;
        unsigned degrees = degrees_of(runs, runs, terms->is_paired);
        double errors =
            student_quantile(FALSE_GROWTH_CHANCE, degrees) + student_quantile(MISS_CHANCE, degrees);
        if (errors * sqrt(variance / runs) <= size)
            enough = runs;
        else
            too_few = runs;
    }
    return enough;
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
