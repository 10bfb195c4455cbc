/* The far end of a recording or an import: feeds events to a tracker, and its records to a session,
 * one segment after another. It belongs to one thread at a time, except for journal_has_failed().
 */
#pragma once

#include "session/store.h"
#include "track/tracker.h"

/* What every segment starts with. It must outlive the journal. */
struct journal_preface {
    struct session_run run; /* its id is filled in */
    const GArray *events;   /* of session_event */
    const GPtrArray *notes; /* or NULL */
};

/* For a recording that goes on for weeks. */
struct journal_policy {
    uint64_t segment_ns, segment_bytes; /* a flush past either begins another segment; or 0 */
    bool outlasts_errors; /* while nothing can be written, count samples as lost and keep trying */
};

typedef struct journal journal;

/* Writes the start of the first segment. `store` and `kernel` are borrowed. `anchor_ns`, added to
 * the time of an event, gives Unix time. */
journal *journal_new(session_store *store, const struct unwind_arch *arch, kernel_map *kernel,
                     const struct journal_preface *preface, uint64_t anchor_ns, GError **error);
void journal_free(journal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(journal, journal_free)

void journal_set_policy(journal *self, struct journal_policy policy);
tracker *journal_tracker(journal *self);

/* After a failure, these four write nothing. */
void journal_apply(journal *self, const struct task_event *event);
void journal_add(journal *self, const struct session_record *record);
void journal_note(journal *self, const char *text);
void journal_flush(journal *self, uint64_t anchor_ns);

/* Whether it has failed for good. */
bool journal_has_failed(const journal *self);

/* Reports the failure that keeps it from writing now, if any. */
bool journal_check(const journal *self, GError **error);

const struct tracker_counts *journal_counts(const journal *self);

/* The time that the samples of the first clock event stand for; false if there is no such event. */
bool journal_sampled_time(const journal *self, uint64_t *sampled_ns);

/* Completes the session, or reports the first failure. */
bool journal_finish(journal *self, struct session_totals totals, GError **error);
