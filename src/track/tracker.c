#include "track/tracker.h"

#include "base/file.h"
#include "track/generated.h"
#include "track/stack_builder.h"

#include <fnmatch.h>

struct tracker {
    task_table *tasks;
    stack_builder *stacks;
    scribe *scribe;
    kernel_map *kernel;
    GHashTable *cgroups;  /* id -> path */
    GHashTable *runtimes; /* the processes that have a `generated` */
    bool is_over;
    const char *const *globs;
    struct session_sink sink;
    struct tracker_counts counts;
};

static void settle_process(tracker *self, struct process *process, bool is_final)
{
    generated_settle(process->generated, is_final);
    if (!is_final || process->unnamed == 0 || jit_names_exist(generated_names(process->generated)))
        return;
    if (self->counts.unnamed[process->runtime] == 0)
        SESSION_PUT(self->sink, SESSION_NOTE, .note = {.text = runtime_advice(process->runtime)});
    self->counts.unnamed[process->runtime] += process->unnamed;
}

static void bury_process(void *context, struct process *process)
{
    tracker *self = context;
    if (!g_hash_table_remove(self->runtimes, process))
        return;
    if (!self->is_over)
        settle_process(self, process, true);
    generated_free(process->generated);
}

tracker *tracker_new(const struct unwind_arch *arch, kernel_map *kernel)
{
    tracker *self = g_new0(tracker, 1);
    self->tasks = task_table_new(bury_process, self);
    self->kernel = kernel;
    self->runtimes = g_hash_table_new(NULL, NULL);
    self->stacks = stack_builder_new(arch, kernel);
    self->scribe = scribe_new();
    self->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    return self;
}

void tracker_free(tracker *self)
{
    if (self == NULL)
        return;
    self->is_over = true;
    task_table_free(self->tasks);
    g_hash_table_unref(self->runtimes);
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

void tracker_settle(tracker *self, bool is_final)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, self->runtimes);
    for (void *process; g_hash_table_iter_next(&processes, &process, NULL);)
        settle_process(self, process, is_final);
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

static generated *generated_of(tracker *self, struct process *process, jit_names *inherited)
{
    if (g_hash_table_add(self->runtimes, process))
        process->generated =
            generated_new(self->scribe, process->pid, jit_names_new(inherited, process->start_ns));
    return process->generated;
}

static void number_generated_frames(struct process *process, struct built_stack stack,
                                    uint64_t time_ns)
{
    bool has_any = false;
    for (size_t i = 0; i < stack.count; i++) {
        if (stack.frames[i].image->kind == IMAGE_ANONYMOUS) {
            generated_number_frame(process->generated, &stack.frames[i], time_ns);
            has_any = true;
        }
    }
    process->unnamed +=
        process->runtime != RUNTIME_NONE && (has_any || runtime_only_interprets(process->runtime));
}

/* After the task table has seen the event. */
static void follow_generated_code(tracker *self, const struct task_event *event)
{
    struct process *process = task_table_process(self->tasks, event->pid);
    if (event->type == TASK_JIT_DUMP || event->type == TASK_JIT_DIRECTORY ||
        event->type == TASK_JIT_MEMORY) {
        if (process != NULL)
            generated_add(generated_of(self, process, NULL), event);
        else
            file_close(&(int){event->jit.fd});
    } else if (process == NULL) {
        return;
    } else if (event->type == TASK_MAP || event->type == TASK_FOUND) {
        if (event->mapping.image == NULL || process->runtime != RUNTIME_NONE)
            generated_of(self, process, NULL);
    } else if (event->type == TASK_FORK && event->pid != event->parent.pid) {
        const struct process *parent = task_table_process(self->tasks, event->parent.pid);
        if (parent != NULL && parent->generated != NULL)
            generated_of(self, process, generated_names(parent->generated));
    } else if (event->type == TASK_EXIT && event->pid == event->tid && process->generated != NULL) {
        generated_settle(process->generated, false); /* before anyone tidies its files away */
    }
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
    if (thread->process->generated != NULL)
        number_generated_frames(thread->process, stack, event->time_ns);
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
    case TASK_KERNEL_CODE:
        kernel_map_set_code(self->kernel, event->mapping.runtime_address, event->mapping.size,
                            event->text);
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
    follow_generated_code(self, event);
}
