/* The far end of a recording: feeds events to the tracker, and its records to the session, one
 * segment after another. It belongs to one thread at a time, except for output_has_failed(). */
#pragma once

#include "record/clock.h"
#include "session/store.h"
#include "track/tracker.h"

/* What every segment starts with. It must outlive the output. */
struct output_preface {
    struct session_run run; /* the caller fills in what it asked for; the machine is filled in */
    const GArray *events;   /* of event_spec */
    const GPtrArray *notices;
};

typedef struct output output;

/* Writes the start of the first segment. `store` and `kernel` are borrowed. */
output *output_new(session_store *store, kernel_map *kernel, struct record_clock clock,
                   const struct output_preface *preface, GError **error);
void output_free(output *self);

/* For a backlog_consumer, whose context is the output. After a failure, they do nothing. */
void output_handle(void *context, struct task_event *event);
void output_checkpoint(void *context);

bool output_has_failed(const output *self);

const struct tracker_counts *output_counts(const output *self);

/* The time that the samples of the first clock event stand for; false if there is no such event. */
bool output_sampled_time(const output *self, uint64_t *sampled_ns);

/* Completes the session, or reports the first failure. */
bool output_finish(output *self, struct session_totals totals, GError **error);
