/* Whether an amount has changed between two profiles, which may be of unequal length, and may each
 * lack some samples. */
#pragma once

#include "profile/slice.h"

/* What amounts are divided by, so that the two profiles can be compared. */
enum comparison_unit { PER_PROFILE, PER_RECORDING, PER_SECOND };

struct comparison_side {
    double units; /* its recordings or its seconds; or 1 */

    /* How much weight, for each unit, it may lack that the other side does not. Any row may be the
     * one that lacks it. It is infinite if that cannot be known. */
    double missing;
};

/* How one event of two profiles is compared. */
struct comparison_terms {
    enum comparison_unit unit;
    struct comparison_side earlier, later;
};

struct comparison_terms profile_comparison_terms(const profile_slice *earlier,
                                                 const struct profile_event *earlier_event,
                                                 const profile_slice *later,
                                                 const struct profile_event *later_event);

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
};

struct verdict verdict_on(const struct comparison_terms *terms, struct profile_amount before,
                          struct profile_amount after);

/* For people: the likes of "slower", "fewer" and "within error". */
const char *verdict_name(enum verdict_kind kind, const struct profile_event *event);
