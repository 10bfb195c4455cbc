#include "record/live_sources.h"

#include "base/array.h"
#include "base/text.h"
#include "record/command_lines.h"
#include "record/detachments.h"
#include "record/heap_source.h"
#include "record/late_readers.h"
#include "record/sleepers.h"
#include "record/wall_source.h"

/* Side-band records that do not wake the thread are looked for this often. */
#define POLL_INTERVAL_NS (10 * NS_PER_MS)

/* The start of a recording is put off by up to this much for the runtimes of its processes. It is
 * generous because, on a loaded machine, the thread that opens their files must wait its turn. */
#define EARLY_ATTACH_PATIENCE_NS NS_PER_SECOND
enum { EARLY_ATTACH_POLL_US = 200 };

struct live_sources {
    struct sequence_thread_parts parts;
    proc_probe *probe;

    /* Each of these is NULL if the recording has no use for it. */
    wall_source *wall;
    heap_source *heap;
    command_lines *command_lines;
    detachments *detachments;
    late_readers *readers;

    GHashTable *found;       /* the set of the processes that there are; NULL after the start */
    uint64_t threads, exits; /* see sequence_thread_result */
};

static runtime_process *language_of(const live_sources *self, const struct task_event *event)
{
    return sequencer_language(pipeline_sequencer(self->parts.pipeline), event->pid);
}

static void note_before_start(live_sources *self, const struct task_event *event)
{
    void *pid = GUINT_TO_POINTER(event->pid);
    if (event->type == TASK_FOUND || event->type == TASK_FORK || event->type == TASK_EXEC)
        g_hash_table_add(self->found, pid);
    else if (event->type == TASK_EXIT && event->pid == event->tid)
        g_hash_table_remove(self->found, pid);

    /* /proc tells of each thread that it finds by giving its name. */
    if (event->type == TASK_RENAME)
        self->threads++;
}

/* Shows an event to each module that watches the stream, and gives it to the pipeline. Every event
 * comes here last. */
static void pass_on(void *context, struct task_event *event)
{
    live_sources *self = context;
    bool is_started = self->found == NULL;
    if (self->wall != NULL && is_started)
        wall_source_precede(self->wall, event);
    if (self->command_lines != NULL)
        command_lines_observe(self->command_lines, event);
    if (self->parts.command != NULL)
        command_observe(self->parts.command, event);
    if (self->parts.processes != NULL)
        process_set_observe(self->parts.processes, event);
    if (self->detachments != NULL)
        detachments_observe(self->detachments, event);
    if (self->heap != NULL)
        heap_source_observe(self->heap, event);
    if (self->parts.tables != NULL)
        driver_tables_observe(self->parts.tables, event);
    if (!is_started)
        note_before_start(self, event);
    if (event->type == TASK_FORK)
        self->threads++;
    if (event->type == TASK_EXIT && is_started)
        self->exits++;
    if (self->readers != NULL && event->type == TASK_SAMPLE)
        late_readers_join(self->readers, event, language_of(self, event));
    pipeline_take(self->parts.pipeline, event);
    if (self->readers != NULL && event->type == TASK_FORK)
        late_readers_add_child(self->readers, event, language_of(self, event));
    if (self->wall != NULL && is_started)
        wall_source_follow(self->wall, event);
}

/* Every event from a source comes here first. */
static void take(void *context, struct task_event *event)
{
    live_sources *self = context;
    proc_probe_take(self->probe, event);
}

/* Takes an event of the rings, after the heap's events that precede it. */
static void take_after_heap(void *context, struct task_event *event)
{
    live_sources *self = context;
    heap_source_deliver(self->heap, event->time_ns);
    take(self, event);
}

/* Passes on all that the rings and the heap have, up to `now_ns` or with `is_last` to the end.
 * Returns when the heap is next to be looked at. */
static uint64_t drain(live_sources *self, uint64_t now_ns, bool is_last)
{
    uint64_t until_ns = is_last ? UINT64_MAX : now_ns;
    if (self->heap == NULL) {
        sampler_drain(self->parts.sampler, until_ns, take, self);
        return UINT64_MAX;
    }
    heap_source_collect(self->heap, now_ns, is_last);
    sampler_drain(self->parts.sampler, until_ns, take_after_heap, self);
    return heap_source_end_turn(self->heap, now_ns, is_last);
}

static heap_source *make_heap_source(const live_sources *self)
{
    const struct sequence_thread_parts *parts = &self->parts;
    struct heap_source_parts heap = {
        .listener = parts->heap,
        .method = parts->method,
        .clock = parts->clock,
        .pipeline = parts->pipeline,
        .probe = self->probe,
        .command_pid = (uint32_t)command_pid(parts->command),
        .command_name = parts->options->command[0],
    };
    return heap_source_new(&heap);
}

live_sources *live_sources_new(const struct sequence_thread_parts *parts, int hurry_fd,
                               GError **error)
{
    enum session_target target = parts->options->target;
    live_sources *self = g_new(live_sources, 1);
    *self = (live_sources){
        .parts = *parts,
        .found = g_hash_table_new(NULL, NULL),
        .threads = target == TARGET_COMMAND ? 1 : 0,
    };

    if (target == TARGET_COMMAND || target == TARGET_PROCESS) {
        /* Command lines can hold secrets, so they are kept only for processes that the user
         * chose. */
        self->command_lines =
            command_lines_new(pipeline_loader(parts->pipeline), parts->clock, pass_on, self);
        self->detachments = detachments_new();
    }
    if (parts->method->driver == NULL && parts->method->stacks != STACKS_NONE)
        self->readers = late_readers_new(parts->sampler, parts->clock, hurry_fd);
    self->probe = proc_probe_new(parts->sampler, parts->pipeline, parts->clock, pass_on, self);
    if (parts->heap != NULL)
        self->heap = make_heap_source(self);
    if (parts->method->wall_period_ns == 0)
        return self;

    struct wall_source_parts wall = {
        .options = parts->options,
        .method = parts->method,
        .clock = parts->clock,
        .probe = self->probe,
        .handle = take,
        .context = self,
    };
    self->wall = wall_source_new(&wall, error);
    if (self->wall == NULL)
        g_clear_pointer(&self, live_sources_free);
    return self;
}

void live_sources_free(live_sources *self)
{
    if (self == NULL)
        return;
    late_readers_free(self->readers);
    wall_source_free(self->wall);
    heap_source_free(self->heap);
    command_lines_free(self->command_lines);
    detachments_free(self->detachments);
    proc_probe_free(self->probe);
    g_clear_pointer(&self->found, g_hash_table_unref);
    g_free(self);
}

proc_probe *live_sources_probe(const live_sources *self)
{
    return self->probe;
}

void live_sources_add_poll_fds(const live_sources *self, GArray *fds)
{
    sampler_add_poll_fds(self->parts.sampler, fds);
    if (self->heap == NULL)
        return;
    struct pollfd heap = {.fd = heap_source_fd(self->heap), .events = POLLIN};
    g_array_append_val(fds, heap);
}

/* Returns when the next reading is due. */
static uint64_t read_command_lines(live_sources *self, uint64_t now_ns)
{
    return self->command_lines != NULL ? command_lines_read_due(self->command_lines, now_ns)
                                       : UINT64_MAX;
}

/* Before the start. */

uint64_t live_sources_tend_before_start(live_sources *self, uint64_t now_ns)
{
    uint64_t due_ns = read_command_lines(self, now_ns);
    if (sampler_needs_polling(self->parts.sampler) || self->heap != NULL)
        due_ns = MIN(due_ns, now_ns + POLL_INTERVAL_NS);
    return due_ns;
}

void live_sources_drain_before_start(live_sources *self, uint64_t now_ns)
{
    drain(self, now_ns, false);
}

/* Returns the pids of `found`, without 0, which stands for all outside our pid namespace. */
static GArray *list_found(const live_sources *self)
{
    GArray *pids = ARRAY_NEW(uint32_t);
    GHashTableIter found;
    g_hash_table_iter_init(&found, self->found);
    for (void *key; g_hash_table_iter_next(&found, &key, NULL);) {
        uint32_t pid = GPOINTER_TO_UINT(key);
        if (pid != 0)
            g_array_append_val(pids, pid);
    }
    return pids;
}

void live_sources_attach_runtimes(live_sources *self)
{
    g_autoptr(GArray) found = list_found(self);
    uint64_t start_ns = record_clock_now(self->parts.clock);
    ARRAY_FOR_EACH (uint32_t, pid, found) {
        runtime_process *language = pipeline_attach_early(self->parts.pipeline, *pid, start_ns);
        while (language != NULL && runtime_process_is_pending(language)) {
            if (record_clock_now(self->parts.clock) > start_ns + EARLY_ATTACH_PATIENCE_NS)
                return;
            g_usleep(EARLY_ATTACH_POLL_US);
        }
        if (self->readers != NULL && runtime_process_attachment(language) != NULL)
            late_readers_add_process(self->readers, *pid, language);
    }
}

void live_sources_start(live_sources *self, uint64_t now_ns)
{
    g_autoptr(GArray) found = list_found(self);
    g_clear_pointer(&self->found, g_hash_table_unref);
    if (self->wall != NULL)
        wall_source_start(self->wall, found, now_ns);
    if (method_follows_switches(self->parts.method)) {
        ARRAY_FOR_EACH (uint32_t, pid, found)
            sleepers_describe(*pid, now_ns, take, self);
    }
    if (self->heap != NULL)
        heap_source_start(self->heap, now_ns);
}

/* After the start. */

/* Without the driver, the records of switches tell which threads have run and must be looked at, so
 * the rings are drained first. Those threads are always looked at before a flush. */
static void look_at_threads(live_sources *self, uint64_t flush_ns, bool is_last)
{
    if (self->wall == NULL)
        return;
    bool is_forced = is_last;
    if (method_follows_switches(self->parts.method)) {
        uint64_t now_ns = record_clock_now(self->parts.clock);
        sampler_drain(self->parts.sampler, now_ns, take, self);
        is_forced |= now_ns >= flush_ns;
    }
    wall_source_look(self->wall, is_forced);
}

struct sources_turn live_sources_take_turn(live_sources *self, uint64_t flush_ns)
{
    look_at_threads(self, flush_ns, false);
    uint64_t now_ns = record_clock_now(self->parts.clock);
    uint64_t heap_ns = drain(self, now_ns, false);
    uint64_t look_ns = self->wall != NULL ? wall_source_account(self->wall, now_ns) : UINT64_MAX;
    uint64_t reading_ns = read_command_lines(self, now_ns);

    uint64_t rings_ns = sampler_due_ns(self->parts.sampler);
    if (sampler_needs_polling(self->parts.sampler))
        rings_ns = MIN(rings_ns, now_ns + POLL_INTERVAL_NS);
    return (struct sources_turn){
        .now_ns = now_ns,
        .due_ns = MIN(MIN(heap_ns, look_ns), MIN(reading_ns, rings_ns)),
    };
}

static void pass_on_held_back(live_sources *self, uint64_t now_ns, bool is_last)
{
    if (self->wall != NULL)
        wall_source_flush(self->wall, now_ns, is_last);
    if (self->command_lines != NULL)
        command_lines_deliver(self->command_lines, now_ns, is_last);
}

void live_sources_flush(live_sources *self, uint64_t now_ns)
{
    pass_on_held_back(self, now_ns, false);
    if (self->readers != NULL)
        late_readers_tidy(self->readers);
}

/* The CPU may have run the target before its events were opened again. The mappings that were made
 * meanwhile are unknown, so all mappings are read again. */
bool live_sources_resume_cpu(live_sources *self, int cpu)
{
    enum cpu_return result = sampler_resume_cpu(self->parts.sampler, cpu);
    if (result == CPU_REOPENED)
        take(self, &(struct task_event){.type = TASK_SIDE_BAND_LOST,
                                        .time_ns = record_clock_now(self->parts.clock)});
    return result != CPU_MISSED;
}

void live_sources_finish(live_sources *self, struct sequence_thread_result *result)
{
    look_at_threads(self, UINT64_MAX, true);
    result->end_ns = record_clock_now(self->parts.clock);
    result->totals = sampler_stop(self->parts.sampler);
    drain(self, result->end_ns, true);
    g_clear_pointer(&self->heap, heap_source_free);
    sampler_drain_last_loss(self->parts.sampler, result->totals.lost, result->end_ns, take, self);
    if (self->wall != NULL)
        wall_source_account(self->wall, result->end_ns);
    pass_on_held_back(self, result->end_ns, true);
    g_clear_pointer(&self->readers, late_readers_free);

    result->threads = self->threads;
    result->exits = self->exits;
    if (self->detachments != NULL && detachments_programs(self->detachments)->len > 0)
        result->detached = text_join(", ", detachments_programs(self->detachments));
}
