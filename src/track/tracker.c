#include "track/tracker.h"

#include "track/stack_builder.h"

#include <fnmatch.h>

struct tracker {
    task_table *tasks;
    stack_builder *stacks;
    scribe *scribe;
    GHashTable *cgroups; /* id -> path */
    const char *const *globs;
    struct session_sink sink;
    struct tracker_counts counts;
};

tracker *tracker_new(const struct unwind_arch *arch, kernel_map *kernel)
{
    tracker *self = g_new0(tracker, 1);
    self->tasks = task_table_new();
    self->stacks = stack_builder_new(arch, kernel);
    self->scribe = scribe_new();
    self->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    return self;
}

void tracker_free(tracker *self)
{
    if (self == NULL)
        return;
    task_table_free(self->tasks);
    stack_builder_free(self->stacks);
    scribe_free(self->scribe);
    g_hash_table_unref(self->cgroups);
    g_free(self);
}

void tracker_begin_segment(tracker *self, struct session_sink sink)
{
    self->sink = sink;
    scribe_begin_segment(self->scribe, sink);
}

bool tracker_segment_is_full(const tracker *self)
{
    return scribe_is_full(self->scribe);
}

const struct tracker_counts *tracker_counts(const tracker *self)
{
    return &self->counts;
}

void tracker_settle(tracker *self, bool ends_segment)
{
    (void)self, (void)ends_segment;
}

void tracker_keep_only(tracker *self, const char *const *globs)
{
    self->globs = globs;
}

void tracker_tidy(tracker *self, uint64_t time_ns)
{
    scribe_forget_images(self->scribe);
    task_table_tidy(self->tasks, time_ns);
    if (g_hash_table_size(self->cgroups) > TASK_CGROUPS_KEPT)
        g_hash_table_remove_all(self->cgroups);
}

static bool matches(const char *const *globs, const struct code_image *image)
{
    while (*globs != NULL && (image == NULL || fnmatch(*globs, image->path, 0) != 0))
        globs++;
    return *globs != NULL;
}

static struct thread *sampled_thread(tracker *self, const struct task_event *event)
{
    /* Task 0 is the idle task, unless it has a user side: then it is outside our pid namespace. */
    const struct task_sample *sample = &event->sample;
    if (event->pid == 0 && (sample->mode == MODE_USER || sample->registers != NULL))
        return task_table_thread(self->tasks, TASK_ID_UNKNOWN, TASK_ID_UNKNOWN, event->time_ns);
    return task_table_thread(self->tasks, event->pid, event->tid, event->time_ns);
}

static void add_sample(tracker *self, const struct task_event *event)
{
    const struct task_sample *sample = &event->sample;
    struct thread *thread = sampled_thread(self, event);
    if (sample->mode == MODE_USER)
        thread->process->is_starting = false;

    const char *cgroup = g_hash_table_lookup(self->cgroups, &sample->cgroup_id);
    if (cgroup != NULL && thread->cgroup_id != sample->cgroup_id) {
        thread->cgroup_id = sample->cgroup_id;
        thread->mark = (struct scribe_mark){0};
    }

    struct built_stack stack = stack_builder_build(self->stacks, event, thread);
    if (self->globs != NULL && !matches(self->globs, thread->process->application) &&
        !matches(self->globs, stack.frames[0].image))
        return;

    struct session_sample record = {
        .event = sample->event,
        .count = 1,
        .weight = sample->weight,
        .state = STATE_RUNNING,
        .time_ns = event->time_ns,
        .cpu_plus_one = sample->cpu_plus_one,
    };
    record.thread = scribe_thread(self->scribe, thread, cgroup ?: "");
    record.stack = scribe_stack(self->scribe, stack.root, stack.frames, stack.count);
    SESSION_PUT(self->sink, SESSION_SAMPLE, .sample = record);

    self->counts.samples++;
    self->counts.truncated += session_stack_is_cut(stack.root);
}

static void add_loss(tracker *self, enum session_loss_kind kind, uint64_t count, uint64_t time_ns)
{
    self->counts.losses[kind] += count;
    SESSION_PUT(self->sink, SESSION_LOSS, .loss = {kind, count, time_ns});
}

void tracker_apply(tracker *self, const struct task_event *event)
{
    switch (event->type) {
    case TASK_SAMPLE:
        add_sample(self, event);
        return;
    case TASK_CGROUP:
        g_hash_table_insert(self->cgroups, g_memdup2(&event->cgroup_id, sizeof event->cgroup_id),
                            g_strdup(event->text));
        return;
    case TASK_LOST:
        add_loss(self, LOSS_SAMPLES, event->lost_count, event->time_ns);
        return;
    case TASK_THROTTLED:
        add_loss(self, LOSS_THROTTLED, 1, event->time_ns);
        return;
    case TASK_NEWS_LOST:
        if (event->lost_count > 0)
            add_loss(self, LOSS_MAPPINGS, 1, event->time_ns);
        break;
    default:
        break;
    }

    const struct process *changed = task_table_apply(self->tasks, event);
    if (changed != NULL)
        scribe_update_process(self->scribe, changed);
}
