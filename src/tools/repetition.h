/* operf --repeat: runs one recording after another.
 *
 * Each is made in a child process, since a recorder changes the limits and the priority of its own,
 * and the next command must not inherit those. */
#pragma once

#include "record/recorder.h"

/* What the runs leave behind. */
struct repetition {
    unsigned run;                    /* the one that is being made, from 1 */
    unsigned recorded;               /* how many have written their recording */
    struct recorder_summary summary; /* of the first */
};

/* Makes one run. It counts itself in `state` if it wrote a recording, and returns operf's status.
 */
typedef int (*repetition_run)(void *context, struct repetition *state);

/* Makes up to `count` runs, and returns the status of the last. It stops after one that fails, or
 * at a signal that says to. Each run starts at the same place in a standard input that is a file.
 */
int repetition_make(unsigned count, repetition_run run, void *context, struct repetition *result);
