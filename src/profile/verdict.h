/* Whether an amount has changed between two profiles, which may be of unequal length, and may each
 * lack some samples. */
#pragma once

#include "profile/series.h"

/* Two recordings that were given the same --duration differ by less. */
#define EQUAL_LENGTH_TOLERANCE 0.01

/* What amounts are divided by, so that the two profiles can be compared. */
enum comparison_unit { PER_PROFILE, PER_RECORDING, PER_SECOND };

struct comparison_side {
    double units; /* its recordings or its seconds; or 1 */

    /* How much weight, for each unit, it may lack that the other side does not. Any row may be the
     * one that lacks it. It is infinite if that cannot be known. */
    double missing;

    /* These two are set only if the terms have runs. */
    unsigned runs;
    double sample_weight; /* the mean */
};

struct margin_rule {
    double errors; /* how many standard errors a change must pass */

    /* With runs: */
    unsigned degrees; /* of freedom */
    double drift;
};

/* How one event of two profiles is compared. */
struct comparison_terms {
    enum comparison_unit unit;
    struct comparison_side earlier, later;
    bool is_rate;

    /* Some commands ran to their end and others were stopped, so a longer job would not show. */
    bool has_unfinished_runs;

    /* One side is a series of runs, and the other is one too, or a single job. Errors then come
     * from the spread between runs, and not from the counts of samples. See series.h. */
    bool has_runs;
    bool is_paired; /* the runs took turns, and the total is compared pair by pair */

    struct margin_rule for_total, for_rows;
};

struct comparison_terms profile_comparison_terms(const profile_slice *earlier,
                                                 const struct profile_event *earlier_event,
                                                 const profile_slice *later,
                                                 const struct profile_event *later_event);

/* Widens the rows' margins for a comparison of `count` rows, any of which chance could single out.
 */
void comparison_terms_count_rows(struct comparison_terms *terms, unsigned count);

/* "recording" or "second"; NULL for PER_PROFILE. */
const char *comparison_unit_name(enum comparison_unit unit);

enum verdict_kind {
    VERDICT_WITHIN_ERROR, /* chance could have made the change */
    VERDICT_UNKNOWN,      /* the samples that are missing could have */
    VERDICT_MORE,
    VERDICT_LESS,
};

struct verdict {
    enum verdict_kind kind;
    double before, after; /* weights, for each unit */
    double percent;       /* the change, of `before`; 0 if that is 0 */
    double margin;        /* the largest change in the same direction that would prove nothing */
    double chance;        /* the part of that which is not for missing samples */
};

/* One amount in the two profiles. */
struct change {
    struct profile_amount before, after;
    double spread_before, spread_after; /* the variance of its weight between runs, if known */
    bool is_total;
};

struct verdict verdict_on(const struct comparison_terms *terms, struct change change);

/* Sets the spreads of the change of a total, from its weights in each recording. A side that is no
 * series may have NULL for those. */
void change_measure_total(struct change *change, const struct comparison_terms *terms,
                          struct series_amounts earlier, struct series_amounts later);

/* Returns the change in all of one event of two slices. */
struct change profile_total_change(const struct comparison_terms *terms,
                                   const profile_slice *earlier,
                                   const struct profile_event *earlier_event,
                                   const profile_slice *later,
                                   const struct profile_event *later_event);

/* The most runs that are asked for. */
#define VERDICT_RUNS_MAX 100000

/* For terms that have runs, and the change of a total. Returns how many runs of each side would, at
 * least nine times in ten, prove a change that is `percent` of the earlier weight larger than
 * whatever it is to be told from. */
unsigned verdict_runs_needed(const struct comparison_terms *terms, struct change change,
                             double percent);

/* For people: the likes of "slower", "fewer" and "within error". */
const char *verdict_name(enum verdict_kind kind, const struct profile_event *event);
