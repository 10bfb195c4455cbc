#include "record/output.h"

#include "base/array.h"
#include "event/machine.h"
#include "event/spec.h"

#include <sys/utsname.h>
#include <unistd.h>

struct output {
    session_store *store;
    struct record_clock clock;
    const struct output_preface *preface;
    char *run_id;
    tracker *tracker;
    session_writer *writer;
    uint64_t weights[EVENTS_MAX + 1]; /* by event number */
    GError *failure;
    int has_failed; /* atomic */
};

static void write_run(const output *self, struct session_sink sink)
{
    struct utsname system;
    uname(&system);
    struct cpu_model cpu = machine_cpu_model();

    struct session_run run = self->preface->run;
    run.id = self->run_id;
    run.writer = "Opsis " OPSIS_VERSION;
    run.host = system.nodename;
    run.kernel = system.release;
    run.architecture = system.machine;
    run.cpu_model = cpu.name;
    run.cpu_hz = cpu.hz;
    run.cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    SESSION_PUT(sink, SESSION_RUN, .run = run);
}

static void write_event(const struct event_spec *spec, struct session_sink sink)
{
    struct session_event event = {
        .name = spec->kind->name,
        .description = spec->kind->description,
        .unit_mask_description = "No unit mask",
        .period = spec->period,
        .frequency_hz = spec->frequency_hz,
        .flags = (spec->kernel ? EVENT_KERNEL : 0) | (spec->user ? EVENT_USER : 0) |
                 ((spec->kind->traits & TRAIT_CLOCK) != 0 ? EVENT_NANOSECONDS : 0),
    };
    SESSION_PUT(sink, SESSION_EVENT, .event = event);
}

static bool flush(output *self, GError **error)
{
    session_writer_set_anchor(self->writer, record_clock_anchor(self->clock));
    return session_writer_flush(self->writer, error);
}

static bool begin_segment(output *self, GError **error)
{
    session_writer_free(self->writer);
    self->writer = session_store_add_segment(self->store, error);
    if (self->writer == NULL)
        return false;

    struct session_sink sink = session_writer_sink(self->writer);
    write_run(self, sink);
    ARRAY_FOR_EACH (struct event_spec, spec, self->preface->events)
        write_event(spec, sink);
    for (unsigned i = 0; i < self->preface->notices->len; i++)
        SESSION_PUT(sink, SESSION_NOTE, .note = {.text = self->preface->notices->pdata[i]});
    tracker_begin_segment(self->tracker, sink);
    return flush(self, error);
}

output *output_new(session_store *store, kernel_map *kernel, struct record_clock clock,
                   const struct output_preface *preface, GError **error)
{
    output *self = g_new0(output, 1);
    self->store = store;
    self->clock = clock;
    self->preface = preface;
    self->run_id = g_uuid_string_random();
    self->tracker = tracker_new(unwind_arch_native(), kernel);

    if (!begin_segment(self, error))
        g_clear_pointer(&self, output_free);
    return self;
}

void output_free(output *self)
{
    if (self == NULL)
        return;
    session_writer_free(self->writer);
    tracker_free(self->tracker);
    g_clear_error(&self->failure);
    g_free(self->run_id);
    g_free(self);
}

void output_handle(void *context, struct task_event *event)
{
    output *self = context;
    if (self->failure != NULL)
        return;

    tracker_apply(self->tracker, event);
    if (event->type == TASK_SAMPLE)
        self->weights[event->sample.event] += event->sample.weight;
    if (tracker_segment_is_full(self->tracker) &&
        session_writer_finish(self->writer, &self->failure))
        begin_segment(self, &self->failure);
}

void output_checkpoint(void *context)
{
    output *self = context;
    if (self->failure != NULL || !flush(self, &self->failure))
        g_atomic_int_set(&self->has_failed, true);
}

bool output_has_failed(const output *self)
{
    return g_atomic_int_get(&self->has_failed);
}

const struct tracker_counts *output_counts(const output *self)
{
    return tracker_counts(self->tracker);
}

bool output_sampled_time(const output *self, uint64_t *sampled_ns)
{
    const GArray *events = self->preface->events;
    for (unsigned i = 0; i < events->len; i++) {
        *sampled_ns = self->weights[i + 1];
        if ((g_array_index(events, struct event_spec, i).kind->traits & TRAIT_CLOCK) != 0)
            return true;
    }
    return false;
}

bool output_finish(output *self, struct session_totals totals, GError **error)
{
    if (self->failure != NULL) {
        g_propagate_error(error, g_error_copy(self->failure));
        return false;
    }
    SESSION_PUT(session_writer_sink(self->writer), SESSION_TOTALS, .totals = totals);
    return flush(self, error) && session_writer_finish(self->writer, error);
}
