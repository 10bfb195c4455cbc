/* Counters for some events, on some threads or CPUs. */
#pragma once

#include "event/count.h"
#include "event/open.h"

typedef struct counter_set counter_set;

/* `specs`, from event_plan_counting(), is borrowed. */
counter_set *counter_set_new(const GArray *specs);
void counter_set_free(counter_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(counter_set, counter_set_free)

enum counter_flags {
    COUNTER_INHERIT = 1 << 0, /* also count what the thread goes on to start */
    COUNTER_ON_EXEC = 1 << 1, /* start at its next exec */
};

/* Opens the events on a thread, with a `cpu` of -1, or on a CPU. Fails with ERROR_NO_PROCESS, and
 * does no harm, if the thread is gone. */
bool counter_set_add(counter_set *set, struct event_scope scope, int cpu, unsigned flags,
                     GError **error);

/* Closes the counters of the last `units` threads or CPUs that were added. */
void counter_set_remove_last(counter_set *set, unsigned units);

void counter_set_start(counter_set *set);

/* Returns a GArray of count_row for what was counted since the last call: a row for each event, and
 * with `is_separate` for each thread or CPU. */
GArray *counter_set_take(counter_set *set, bool is_separate);
