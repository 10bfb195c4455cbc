#include "track/tracker.h"

#include "track/generators.h"
#include "track/wait.h"

#include <fnmatch.h>

/* Waiting time belongs to the first event. */
enum { WALL_EVENT = 1 };

struct tracker {
    task_table *tasks;
    stack_builder *stacks;
    scribe *scribe;
    generators *generators;
    kernel_map *kernel;
    GHashTable *cgroups; /* id -> path */
    const char *const *globs;
    uint64_t wait_period_ns; /* 0 unless waiting is sampled */
    struct built_stack last_stack;
    struct session_sink sink;
    struct tracker_counts counts;
};

static void bury_process(void *context, struct process *process)
{
    generators_bury(((tracker *)context)->generators, process);
}

tracker *tracker_new(const struct unwind_arch *arch, kernel_map *kernel)
{
    tracker *self = g_new0(tracker, 1);
    self->tasks = task_table_new(bury_process, self);
    self->stacks = stack_builder_new(arch, kernel);
    self->scribe = scribe_new();
    self->generators = generators_new(self->scribe, self->counts.unnamed);
    self->kernel = kernel;
    self->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    return self;
}

void tracker_free(tracker *self)
{
    if (self == NULL)
        return;
    generators_free(self->generators);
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

const struct process *tracker_process(const tracker *self, uint32_t pid)
{
    return task_table_process(self->tasks, pid);
}

struct built_stack tracker_last_stack(const tracker *self)
{
    return self->last_stack;
}

void tracker_settle(tracker *self, bool is_final)
{
    generators_settle(self->generators, is_final);
}

void tracker_keep_only(tracker *self, const char *const *globs)
{
    self->globs = globs;
}

void tracker_sample_waiting(tracker *self, uint64_t period_ns)
{
    self->wait_period_ns = period_ns;
}

static void keep_waiting_images(G_GNUC_UNUSED void *context, struct thread *thread)
{
    for (size_t i = 0; thread->wait != NULL && i < thread->wait->count; i++)
        thread->wait->frames[i].image->is_mapped = true;
}

void tracker_tidy(tracker *self, uint64_t time_ns)
{
    scribe_forget_images(self->scribe);
    task_table_tidy(self->tasks, time_ns);
    task_table_visit(self->tasks, keep_waiting_images, NULL);
    if (g_hash_table_size(self->cgroups) > TASK_CGROUPS_KEPT)
        g_hash_table_remove_all(self->cgroups);
}

static bool matches(const char *const *globs, const struct code_image *image)
{
    while (*globs != NULL && (image == NULL || fnmatch(*globs, image->path, 0) != 0))
        globs++;
    return *globs != NULL;
}

static void write_sample(tracker *self, struct thread *thread, struct built_stack stack,
                         uint64_t stack_ns, struct session_sample record)
{
    if (self->globs != NULL && !matches(self->globs, thread->process->application) &&
        !matches(self->globs, stack.frames[0].image))
        return;

    generators_number_frames(thread->process, stack, stack_ns, record.count);
    record.thread = scribe_thread(self->scribe, thread,
                                  g_hash_table_lookup(self->cgroups, &thread->cgroup_id) ?: "");
    record.stack = scribe_stack(self->scribe, stack.root, stack.frames, stack.count);
    SESSION_PUT(self->sink, SESSION_SAMPLE, .sample = record);

    self->counts.samples += record.count;
    self->counts.truncated += session_stack_is_cut(stack.root) ? record.count : 0;
    self->counts.waited_ns[record.state] += record.state != STATE_RUNNING ? record.weight : 0;
}

static void charge(tracker *self, struct thread *thread, enum session_state state,
                   uint64_t duration_ns, uint64_t end_ns)
{
    struct wait *wait = thread->wait ?: wait_set_stack(thread, (struct built_stack){0}, end_ns);
    uint64_t count = wait_charge(thread, state, duration_ns, self->wait_period_ns);
    struct built_stack stack = {wait->frames, wait->count, wait->root};
    if (count > 0)
        write_sample(
            self, thread,
            wait->count > 0 ? stack : stack_builder_unknown(self->stacks, STACK_CUT_WAITING),
            wait->taken_ns,
            (struct session_sample){WALL_EVENT, 0, count, count * self->wait_period_ns, state,
                                    end_ns - duration_ns, duration_ns, 0, wait->cpu_plus_one});
}

struct tick {
    tracker *self;
    uint64_t time_ns;
};

static void charge_switched_out(void *context, struct thread *thread)
{
    const struct tick *tick = context;
    struct wait *wait = thread->wait;
    if (wait != NULL && wait->since_ns != 0 && wait->since_ns < tick->time_ns &&
        thread->exit_ns == 0) {
        charge(tick->self, thread, wait->state, tick->time_ns - wait->since_ns, tick->time_ns);
        wait->since_ns = tick->time_ns;
    }
}

static void follow_wait(tracker *self, const struct task_event *event)
{
    if (self->wait_period_ns == 0 || event->pid == 0 || event->pid == TASK_ID_UNKNOWN ||
        event->tid == TASK_ID_UNKNOWN)
        return;
    struct thread *thread = task_table_thread(self->tasks, event->pid, event->tid, event->time_ns);
    struct wait *wait =
        thread->wait ?: wait_set_stack(thread, (struct built_stack){0}, event->time_ns);

    if (event->type == TASK_WAITED) {
        charge(self, thread, event->wait.state, event->wait.duration_ns, event->time_ns);
    } else if (event->type == TASK_SWITCH_OUT) {
        wait->state = event->wait.state;
        wait->since_ns = event->time_ns;
    } else {
        charge_switched_out(&(struct tick){self, event->time_ns}, thread);
        wait->since_ns = wait->count = 0;
    }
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
    if (thread->cgroup_id != sample->cgroup_id &&
        g_hash_table_contains(self->cgroups, &sample->cgroup_id)) {
        thread->cgroup_id = sample->cgroup_id;
        thread->mark = (struct scribe_mark){0};
    }

    /* It is on a CPU. If it was thought not to be, the record of its return was lost. */
    if (thread->wait != NULL && (sample->state == STATE_RUNNING || sample->source_id != 0))
        thread->wait->since_ns = 0;

    self->counts.walked += sample->walked.count > 0;
    self->counts.user_stacks += sample->walked.count > 0 || sample->stack_size > 0;
    struct built_stack stack = self->last_stack = stack_builder_build(self->stacks, event, thread);
    if (sample->state != STATE_RUNNING)
        wait_set_stack(thread, stack, event->time_ns)->cpu_plus_one = sample->cpu_plus_one;
    else if (self->wait_period_ns == 0 ||
             thread->tid != 0) /* idleness is the waiting, seen from the CPU */
        write_sample(self, thread, stack, event->time_ns,
                     (struct session_sample){sample->event, .count = 1, sample->weight,
                                             STATE_RUNNING, event->time_ns,
                                             .cpu_plus_one = sample->cpu_plus_one});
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
    case TASK_SWITCH_OUT:
    case TASK_SWITCH_IN:
    case TASK_WAITED:
        follow_wait(self, event);
        return;
    case TASK_TICK:
        task_table_visit(self->tasks, charge_switched_out, &(struct tick){self, event->time_ns});
        return;
    case TASK_MISS:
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

    self->counts.tasks += event->type == TASK_FORK;
    const struct process *changed = task_table_apply(self->tasks, event);
    if (changed != NULL)
        scribe_update_process(self->scribe, changed);
    generators_observe(self->generators, self->tasks, event);
}
