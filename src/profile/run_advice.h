/* Whether the runs of a comparison were enough to see a change, and if not, what would be. */
#pragma once

#include "profile/verdict.h"

/* The most runs that are asked for. */
enum { ADVISED_RUNS_MAX = 100000 };

struct run_advice {
    /* So many runs of each side, taken by turns, would see it at least nine times in ten. */
    unsigned runs;

    /* The runs that were made would not see it, or are fewer than are needed to be sure of that. */
    bool is_too_noisy;

    /* They were made in a row, and the machine drifted so much that more would not either. If it
     * holds steady, `runs` in a row will do. */
    bool needs_turns;
};

/* For terms that have runs, and the change of a total. What is to be seen is a change that is
 * `percent` of the earlier weight larger than whatever it is to be told from. */
struct run_advice advise_on_runs(const struct comparison_terms *terms, struct change change,
                                 double percent);
