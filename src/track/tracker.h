/* Task events in, the record stream out. It follows processes and their mappings, so that each
 * sample is resolved as of its own time. A tracker belongs to one thread at a time. */
#pragma once

#include "track/stack_builder.h"

struct tracker_counts {
    uint64_t samples, truncated;
    uint64_t tasks;               /* threads and processes that were started */
    uint64_t user_stacks, walked; /* that were taken; and of those, by the driver */
    uint64_t waited_ns[SESSION_STATES];
    uint64_t losses[SESSION_LOSS_KINDS];
    uint64_t unnamed[RUNTIMES]; /* samples that each could have named, had it been asked */
};

typedef struct tracker tracker;

/* `arch` is NULL if user stacks cannot be unwound. `kernel`, and the images that events name, must
 * outlive the tracker. */
tracker *tracker_new(const struct unwind_arch *arch, kernel_map *kernel);
void tracker_free(tracker *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tracker, tracker_free)

/* Sends all that follows to `sink`, a segment that has its run and its events and nothing else. */
void tracker_begin_segment(tracker *self, struct session_sink sink);

/* Whether another segment should be begun before the next event. */
bool tracker_segment_is_full(const tracker *self);

/* Writes what it has been holding back. With `is_final`, no event may follow. */
void tracker_settle(tracker *self, bool is_final);

/* Drops each sample unless its application or its innermost image matches one of `globs`, which is
 * NULL-terminated and borrowed. */
void tracker_keep_only(tracker *self, const char *const *globs);

/* Has it turn waiting into samples of the first event, one for each `period_ns`. */
void tracker_sample_waiting(tracker *self, uint64_t period_ns);

/* Forgets what is long gone, and marks the images still needed, for image_pool_tidy(). */
void tracker_tidy(tracker *self, uint64_t time_ns);

void tracker_apply(tracker *self, const struct task_event *event);

/* As of the last event: a process, or NULL; and the stack, if that was a sample. */
const struct process *tracker_process(const tracker *self, uint32_t pid);
struct built_stack tracker_last_stack(const tracker *self);

const struct tracker_counts *tracker_counts(const tracker *self);
