#include "track/journal.h"

struct journal {
    session_store *store;
    const struct journal_preface *preface;
    char *run_id;
    uint64_t anchor_ns;
    tracker *tracker;
    session_writer *writer;
    uint64_t *weights; /* by event number */
    GError *failure;
    int has_failed; /* atomic */
};

static bool begin_segment(journal *self, GError **error)
{
    session_writer_free(self->writer);
    self->writer = session_store_add_segment(self->store, error);
    if (self->writer == NULL)
        return false;
    session_writer_set_anchor(self->writer, self->anchor_ns);

    const struct journal_preface *preface = self->preface;
    struct session_sink sink = session_writer_sink(self->writer);
    struct session_run run = preface->run;
    run.id = self->run_id;
    SESSION_PUT(sink, SESSION_RUN, .run = run);
    ARRAY_FOR_EACH (struct session_event, event, preface->events)
        SESSION_PUT(sink, SESSION_EVENT, .event = *event);
    for (unsigned i = 0; preface->notes != NULL && i < preface->notes->len; i++)
        journal_note(self, preface->notes->pdata[i]);

    tracker_begin_segment(self->tracker, sink);
    return session_writer_flush(self->writer, error);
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

void journal_apply(journal *self, const struct task_event *event)
{
    if (self->failure != NULL)
        return;

    tracker_apply(self->tracker, event);
    if (event->type == TASK_SAMPLE)
        self->weights[event->sample.event] += event->sample.weight;
    if (tracker_segment_is_full(self->tracker) &&
        !(session_writer_finish(self->writer, &self->failure) &&
          begin_segment(self, &self->failure)))
        g_atomic_int_set(&self->has_failed, true);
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

void journal_flush(journal *self, uint64_t anchor_ns)
{
    if (self->failure != NULL)
        return;
    session_writer_set_anchor(self->writer, self->anchor_ns = anchor_ns);
    if (!session_writer_flush(self->writer, &self->failure))
        g_atomic_int_set(&self->has_failed, true);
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
    if (self->failure != NULL) {
        g_propagate_error(error, g_error_copy(self->failure));
        return false;
    }
    SESSION_PUT(session_writer_sink(self->writer), SESSION_TOTALS, .totals = totals);
    return session_writer_finish(self->writer, error);
}
