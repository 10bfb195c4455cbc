/* Comparing two profiles, row by row. */
#pragma once

#include "profile/table.h"

enum pairing {
    /* As OProfile does: by the paths of image and application, and the mangled name. */
    PAIR_EXACTLY,
    /* By name, whatever directory a file is in, whichever version a library is, and however the
     * compiler cloned a function. Rows that are then alike are summed. */
    PAIR_ACROSS_BUILDS,
};

/* For a comparison by line, before any table is made. Where only one of two builds has lines, the
 * other's are hidden, with a warning in `profile`, so that the two are compared by function. */
void profile_align_lines(struct profile *profile, struct profile *earlier);

/* For PAIR_ACROSS_BUILDS, before any table is made. Makes one function of all that will be paired
 * as one, so that a stack through several of them counts once. */
void profile_align_functions(struct profile *profile, struct profile *earlier, bool is_inclusive);

/* Sets each `base` in `table` to the amount in `earlier`, which was made by the same request, and
 * adds rows for what only that has. They borrow from its profile. Fails if the columns differ. */
bool profile_table_compare(profile_table *table, profile_table *earlier, enum pairing pairing,
                           GError **error);

/* What PAIR_ACROSS_BUILDS pairs a function by, and the name that it then goes by. */
struct function_identity {
    const char *key, *name;
};

/* Returns those of all the functions of `profile`, by index, for a comparison with `other`. The
 * texts live as long as `profile`. Free the array with g_free(). */
struct function_identity *
profile_identify_functions(struct profile *profile, const struct profile *other, bool is_inclusive);

/* Whether a row of such a table is only in the later profile, or only in the earlier. */
bool row_is_new(const profile_table *table, const struct row *row);
bool row_is_gone(const profile_table *table, const struct row *row);

/* By how many percent the row's share of its profile has changed. It is infinite from nothing. */
double row_change_of_share(const profile_table *table, const struct row *row, unsigned column);

struct change {
    double weight;
    double margin; /* chance alone would seldom make a larger one */
};

struct change change_between(struct profile_amount before, struct profile_amount after);

static inline bool change_is_within_error(struct change change)
{
    return ABS(change.weight) <= change.margin;
}
