#include "track/journal.h"

#include "base/timespan.h"

#define RETRY_INTERVAL_NS (3 * NS_PER_SECOND)

struct journal {
    session_store *store;
    const struct journal_preface *preface;
    char *run_id;
    uint64_t anchor_ns;
    tracker *tracker;
    session_writer *writer;
    uint64_t *weights; /* by event number */
    struct journal_policy policy;
    uint64_t begun_ns;  /* when a segment was last begun, or tried */
    uint64_t unwritten; /* samples since the last flush that worked */
    GError *failure;
    int has_failed; /* atomic */
};

static void write_preface(const journal *self, struct session_sink sink)
{
    const struct journal_preface *preface = self->preface;
    struct session_run run = preface->run;
    run.id = self->run_id;
    SESSION_PUT(sink, SESSION_RUN, .run = run);
    ARRAY_FOR_EACH (struct session_event, event, preface->events)
        SESSION_PUT(sink, SESSION_EVENT, .event = *event);
    for (unsigned i = 0; preface->notes != NULL && i < preface->notes->len; i++)
        SESSION_PUT(sink, SESSION_NOTE, .note = {.text = preface->notes->pdata[i]});
}

static bool begin_segment(journal *self, GError **error)
{
    self->begun_ns = clock_now_ns(CLOCK_MONOTONIC);
    g_autoptr(session_writer) writer = session_store_add_segment(self->store, error);
    if (writer != NULL) {
        session_writer_set_anchor(writer, self->anchor_ns);
        write_preface(self, session_writer_sink(writer));
    }
    if (writer == NULL || !session_writer_flush(writer, error)) {
        session_store_drop_segment(self->store);
        return false;
    }

    tracker_begin_segment(self->tracker, session_writer_sink(writer));
    session_writer_free(self->writer);
    self->writer = g_steal_pointer(&writer);
    return true;
}

journal *journal_new(session_store *store, const struct unwind_arch *arch, kernel_map *kernel,
                     const struct journal_preface *preface, uint64_t anchor_ns, GError **error)
{
    g_autoptr(journal) self = g_new(journal, 1);
    *self = (journal){store,
                      preface,
                      g_uuid_string_random(),
                      anchor_ns,
                      tracker_new(arch, kernel),
                      .weights = g_new0(uint64_t, preface->events->len + 1)};
    return begin_segment(self, error) ? g_steal_pointer(&self) : NULL;
}

void journal_free(journal *self)
{
    if (self == NULL)
        return;
    session_writer_free(self->writer);
    tracker_free(self->tracker);
    g_clear_error(&self->failure);
    g_free(self->weights);
    g_free(self->run_id);
    g_free(self);
}

void journal_set_policy(journal *self, struct journal_policy policy)
{
    self->policy = policy;
}

tracker *journal_tracker(journal *self)
{
    return self->tracker;
}

static void flush(journal *self, bool ends_segment)
{
    tracker_settle(self->tracker, false);
    if ((ends_segment ? session_writer_hand_over : session_writer_flush)(self->writer,
                                                                         &self->failure))
        self->unwritten = 0;
    if (ends_segment && self->failure == NULL)
        begin_segment(self, &self->failure);
    g_atomic_int_set(&self->has_failed, self->failure != NULL && !self->policy.outlasts_errors);
}

/* News is followed even while nothing can be written, so that later samples are placed right. */
void journal_apply(journal *self, const struct task_event *event)
{
    bool is_sample = event->type == TASK_SAMPLE && event->sample.state == STATE_RUNNING;
    self->unwritten += is_sample;
    if (is_sample && self->failure != NULL)
        return;

    tracker_apply(self->tracker, event);
    if (is_sample)
        self->weights[event->sample.event] += event->sample.weight;
    if (self->failure == NULL && tracker_segment_is_full(self->tracker))
        flush(self, true);
}

void journal_add(journal *self, const struct session_record *record)
{
    if (self->failure == NULL)
        session_writer_sink(self->writer).put(self->writer, record);
}

void journal_note(journal *self, const char *text)
{
    journal_add(self, &(struct session_record){SESSION_NOTE, .note = {.text = text}});
}

static void try_again(journal *self)
{
    g_clear_error(&self->failure);
    if (!begin_segment(self, &self->failure))
        return;
    tracker_apply(self->tracker,
                  &(struct task_event){TASK_LOST,
                                       .time_ns = clock_now_ns(CLOCK_REALTIME) - self->anchor_ns,
                                       .lost_count = self->unwritten});
    journal_note(self, "for a time the session could not be written, and samples were lost; keep "
                       "room on its disk");
}

void journal_flush(journal *self, uint64_t anchor_ns)
{
    const struct journal_policy *policy = &self->policy;
    uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - self->begun_ns;
    session_writer_set_anchor(self->writer, self->anchor_ns = anchor_ns);

    if (self->failure != NULL && policy->outlasts_errors && age_ns >= RETRY_INTERVAL_NS) {
        try_again(self);
        age_ns = 0;
    }
    if (self->failure == NULL)
        flush(self, age_ns >= (policy->segment_ns ?: UINT64_MAX) ||
                        session_writer_size(self->writer) >= (policy->segment_bytes ?: UINT64_MAX));
}

bool journal_check(const journal *self, GError **error)
{
    if (self->failure != NULL)
        g_propagate_error(error, g_error_copy(self->failure));
    return self->failure == NULL;
}

bool journal_has_failed(const journal *self)
{
    return g_atomic_int_get(&self->has_failed);
}

const struct tracker_counts *journal_counts(const journal *self)
{
    return tracker_counts(self->tracker);
}

bool journal_sampled_time(const journal *self, uint64_t *sampled_ns)
{
    const GArray *events = self->preface->events;
    for (unsigned i = 0; i < events->len; i++) {
        if ((g_array_index(events, struct session_event, i).flags & EVENT_NANOSECONDS) != 0) {
            *sampled_ns = self->weights[i + 1];
            return true;
        }
    }
    return false;
}

bool journal_finish(journal *self, struct session_totals totals, GError **error)
{
    if (!journal_check(self, error))
        return false;
    tracker_settle(self->tracker, true);
    SESSION_PUT(session_writer_sink(self->writer), SESSION_TOTALS, .totals = totals);
    return session_writer_finish(self->writer, error);
}
