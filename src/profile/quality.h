/* How far a profile can be trusted, and what would make it better. */
#pragma once

#include "profile/slice.h"

struct advice {
    const char *key; /* for programs */
    const char *cause, *remedy;
};

/* The share of the stacks that an image must be in for its lack of names to be worth a line. */
#define NAMELESS_NOTABLE_PERCENT 0.5

struct nameless_image {
    const struct profile_image *image;
    uint64_t samples;   /* in its functions that have no name */
    uint64_t in_stacks; /* whose stack passes through one */
    const char *remedy;
    uint64_t unknown; /* those of `samples` that are in no known function at all */
    bool is_notable;  /* it is the worst, its file could not be read, or it has a notable share */
};

typedef struct {
    uint64_t samples, with_stacks, truncated;
    uint64_t by_root[SESSION_STACK_ROOTS];
} stack_counts;

stack_counts profile_count_stacks(const profile_slice *slice);

/* The share of all the samples taken that were lost. */
double profile_lost_percent(const struct profile *profile);

/* For a root of truncated stacks, and for a loss. The remedy suits what recorded the profile. */
struct advice profile_advice_on_cut(const struct profile *profile, uint32_t root);
struct advice profile_advice_on_loss(const struct profile *profile, enum session_loss_kind kind);

/* Returns a GArray of nameless_image, the worst first. */
GArray *profile_find_nameless(const profile_slice *slice);

/* Adds a warning for each image that has a fair share of the samples and no lines for them. */
void profile_warn_of_missing_lines(const profile_slice *slice);

/* The percentage of an event's weight that would move between functions if all its samples were
 * taken to weigh the same. */
double profile_unevenness(const profile_slice *slice, const struct profile_event *event);

/* Returns why a profile has no samples, and what to do about it. */
char *profile_explain_emptiness(const struct profile *profile);

/* Returns a Unix time as local ISO 8601 text, to the second. */
char *profile_format_time(uint64_t unix_ns);
