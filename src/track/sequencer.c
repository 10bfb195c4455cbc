#include "track/sequencer.h"

#include "base/file.h"
#include "base/timespan.h"
#include "track/mapper.h"
#include "track/wall_time.h"

/* Waiting time belongs to the first event. */
enum { WALL_EVENT = 1 };

/* For the functions of all the processes that have a runtime, and what is cached to name them. */
enum { RUNTIMES_MEMORY_MAX = 1 << 30 };

struct sequencer {
    struct sequencer_options options;
    task_table *tasks;
    struct mapper mapper;
    runtime_quota *quota;
    GHashTable *cgroups; /* id -> path */
    uint64_t thread_snapshots, waits;
    struct wall_time wall; /* its period is 0 unless waiting is sampled */
    struct sequencer_counts counts;
};

static void put_earned(void *context, struct thread *thread, const struct earned_samples *earned);

static bool samples_waiting(const sequencer *self)
{
    return self->wall.period_ns != 0;
}

static bool put(const sequencer *self, struct sequenced_item item)
{
    return self->options.put(self->options.context, &item);
}

static void end_process(void *context, struct process *process)
{
    if (process->is_sampled)
        put(context, (struct sequenced_item){
                         .kind = ITEM_PROCESS_END,
                         .process = process_snapshot_ref(process_snapshot(process)),
                     });
}

sequencer *sequencer_new(const struct sequencer_options *options)
{
    sequencer *self = g_new(sequencer, 1);
    *self = (sequencer){
        .options = *options,
        .tasks = task_table_new(end_process, self),
        .mapper.loader = options->loader,
        .mapper.images = image_pool_new(options->loader, options->images),
        .quota = runtime_quota_new(RUNTIMES_MEMORY_MAX),
        .cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .wall = {.period_ns = options->wait_period_ns, .handle = put_earned, .context = self},
    };
    return self;
}

void sequencer_free(sequencer *self)
{
    if (self == NULL)
        return;
    task_table_free(self->tasks);
    image_pool_free(self->mapper.images);
    runtime_quota_unref(self->quota);
    g_hash_table_unref(self->cgroups);
    g_free(self);
}

struct sequencer_counts sequencer_counts(const sequencer *self)
{
    return self->counts;
}

void sequencer_tidy(sequencer *self, uint64_t time_ns)
{
    task_table_tidy(self->tasks, time_ns);
    image_pool_tidy(self->mapper.images);
    if (g_hash_table_size(self->cgroups) > TASK_CGROUPS_KEPT)
        g_hash_table_remove_all(self->cgroups);
}

/* Samples. */

/* A process needs this only once the later stages hear of it. */
static void prepare_language(const sequencer *self, struct process *process)
{
    if (self->options.reads_runtimes && process->state.language == NULL)
        process_change(process)->language = runtime_process_new(process->state.pid, self->quota);
}

/* Until its runtime has been found, the name of a file is the only sign of one. */
static bool may_have_language(const struct process_state *process)
{
    if (process->language == NULL || runtime_process_refusal(process->language) != LACKS_NOTHING)
        return false;
    if (runtime_process_runtime(process->language) != NULL)
        return true;
    return process->runtime != NULL && process->runtime->reader != NULL &&
           runtime_process_needs_search(process->language, process->file_count);
}

runtime_process *sequencer_language(const sequencer *self, uint32_t pid)
{
    const struct process *process = task_table_process(self->tasks, pid);
    return process != NULL ? process->state.language : NULL;
}

/* Most processes are never sampled, and the later stages hear nothing of those. */
static void pass_program(sequencer *self, struct process *process, uint64_t time_ns)
{
    if (!process->is_sampled)
        return;
    put(self, (struct sequenced_item){
                  .kind = ITEM_PROGRAM,
                  .brings_stack = true,
                  .stack = sampled_stack_new(process_snapshot(process), NULL, time_ns),
                  .text = g_strdup(process->command_line),
              });
}

/* `sample` is NULL for a wait whose stack could not be had. */
static struct sampled_stack *take_stack(sequencer *self, const struct thread *thread,
                                        const struct task_sample *sample, uint64_t time_ns)
{
    struct process *process = thread->process;
    prepare_language(self, process);
    bool is_first = !process->is_sampled;
    process->is_sampled = true;
    if (is_first && process->command_line != NULL)
        pass_program(self, process, time_ns);

    struct sampled_stack *stack = sampled_stack_new(process_snapshot(process), sample, time_ns);
    stack->tid = thread->tid;
    stack->has_exited = thread->exit_ns != 0;
    stack->is_starting = process->is_starting;
    if (sample != NULL && may_have_language(&process->state)) {
        self->counts.of_runtimes++;
        self->counts.of_starting_runtimes +=
            runtime_process_attachment(process->state.language) == NULL;
    }
    return stack;
}

static struct thread_snapshot *snapshot_of(sequencer *self, struct thread *thread)
{
    if (thread->snapshot == NULL)
        thread->snapshot =
            thread_snapshot_new(++self->thread_snapshots, thread->tid, thread->comm,
                                g_hash_table_lookup(self->cgroups, &thread->cgroup_id) ?: "");
    return thread_snapshot_ref(thread->snapshot);
}

static struct thread *sampled_thread(sequencer *self, const struct task_event *event)
{
    /* Task 0 is the idle task, unless it has a user side: then it is outside our pid namespace. */
    const struct task_sample *sample = &event->sample;
    if (event->pid == 0 && (sample->mode == MODE_USER || sample->registers != NULL))
        return task_table_thread(self->tasks, TASK_ID_UNKNOWN, TASK_ID_UNKNOWN, event->time_ns);
    return task_table_thread(self->tasks, event->pid, event->tid, event->time_ns);
}

static void learn_from_sample(const sequencer *self, struct thread *thread,
                              const struct task_sample *sample)
{
    if (sample->mode == MODE_USER)
        thread->process->is_starting = false;
    if (thread->cgroup_id != sample->cgroup_id &&
        g_hash_table_contains(self->cgroups, &sample->cgroup_id)) {
        thread->cgroup_id = sample->cgroup_id;
        g_clear_pointer(&thread->snapshot, thread_snapshot_unref);
    }
}

/* A wait earns its samples late, perhaps when its process is gone, and a runtime's frames cannot be
 * named by then. So its stack is resolved at once, unless there is one for every switch. */
static void take_wait_stack(sequencer *self, struct thread *thread, const struct task_event *event)
{
    struct wait_stack *current = &thread->wait.current;
    wait_set_stack(&thread->wait, take_stack(self, thread, &event->sample, event->time_ns));
    current->cpu_plus_one = event->sample.cpu_plus_one;
    if (event->sample.source_id == 0 && may_have_language(&thread->process->state))
        current->is_passed = put(self, (struct sequenced_item){
                                           .kind = ITEM_STACK,
                                           .brings_stack = true,
                                           .stack = sampled_stack_ref(current->stack),
                                       });
}

/* Each event that was read with a sample gets a sample of its own, with the same stack. */
static void put_counts(sequencer *self, const struct sequenced_item *first,
                       const struct task_sample *sample)
{
    for (size_t i = 0; i < sample->count_count; i++) {
        struct sequenced_item item = {
            .kind = ITEM_SAMPLE,
            .stack = sampled_stack_ref(first->stack),
            .thread = thread_snapshot_ref(first->thread),
            .sample = first->sample,
        };
        item.sample.event = sample->counts[i].event;
        item.sample.weight = sample->counts[i].weight;
        put(self, item);
    }
}

static void take_sample(sequencer *self, const struct task_event *event)
{
    const struct task_sample *sample = &event->sample;
    struct thread *thread = sampled_thread(self, event);
    learn_from_sample(self, thread, sample);
    if (sample->state == STATE_RUNNING || sample->source_id != 0)
        wall_time_see_running(&self->wall, thread, event->time_ns);
    self->counts.walked += sample->walked.count > 0;
    self->counts.user_stacks += sample->walked.count > 0 || sample->stack_size > 0;

    if (sample->state != STATE_RUNNING) {
        take_wait_stack(self, thread, event);
        return;
    }

    /* Idleness is the waiting of the threads, seen from the CPU. */
    if (samples_waiting(self) && thread->tid == 0)
        return;
    if (!wall_time_wants_sample(&self->wall, thread, event->time_ns))
        return;

    /* A process whose every sample is dropped must not leave its end in the backlog either. */
    struct process *process = thread->process;
    bool is_unheard_of = !process->is_sampled && process->command_line == NULL;
    struct sampled_stack *stack = take_stack(self, thread, sample, event->time_ns);
    struct sequenced_item item = {
        .kind = ITEM_SAMPLE,
        .brings_stack = true,
        .stack = sampled_stack_ref(stack),
        .thread = snapshot_of(self, thread),
        .sample = {.event = sample->event,
                   .count = 1,
                   .weight = sample->weight,
                   .state = STATE_RUNNING,
                   .time_ns = event->time_ns,
                   .cpu_plus_one = sample->cpu_plus_one},
    };
    if (put(self, item)) {
        wall_time_count_sample(&self->wall, thread);
        put_counts(self, &item, sample);
    } else if (is_unheard_of) {
        process->is_sampled = false;
    }
    sampled_stack_unref(stack);
}

/* The heap. */

/* The process itself says which thread it was, so one that is not known to be its own is not made
 * up. */
static void take_allocation(sequencer *self, const struct task_event *event)
{
    bool is_known = task_table_has_thread(self->tasks, event->pid, event->tid);
    struct thread *thread = task_table_thread(self->tasks, event->pid,
                                              is_known ? event->tid : event->pid, event->time_ns);
    thread->process->is_starting = false;
    struct sequenced_item item = {
        .kind = ITEM_ALLOCATION,
        .brings_stack = true,
        .stack = take_stack(self, thread, event->allocated.stack, event->time_ns),
        .thread = snapshot_of(self, thread),
        .allocation = event->allocated.block,
    };
    item.allocation.time_ns = event->time_ns;
    put(self, item);
}

/* Waits. */

/* Passes on the thread's held wake-up, if that ended a wait which has earned a sample. */
static void put_wakeup(const sequencer *self, struct wait *wait)
{
    struct held_wakeup *held = &wait->wakeup;
    if (held->stack == NULL || held->wait_key != wait->key || wait->current.number == 0)
        return;
    uint64_t since_ns = MIN(wait->blocked_since_ns, held->time_ns - 1);
    put(self, (struct sequenced_item){
                  .kind = ITEM_WAKEUP,
                  .brings_stack = true,
                  .stack = g_steal_pointer(&held->stack),
                  .text = g_strdup(held->comm),
                  .wakeup = {.wait_number = wait->current.number,
                             .pid = held->pid,
                             .tid = held->tid,
                             .flags = held->flags,
                             .time_ns = since_ns,
                             .duration_ns = held->time_ns - since_ns},
              });
}

/* A waker that has only the kernel's frames needs no process, and borrows that of `thread`. */
static void take_wakeup(sequencer *self, struct thread *thread, const struct task_event *event)
{
    const struct task_waker *waker = &event->waker;
    const struct thread *owner =
        waker->flags == 0 ? task_table_thread(self->tasks, waker->pid, waker->tid, event->time_ns)
                          : thread;
    struct held_wakeup *held = &thread->wait.wakeup;
    sampled_stack_unref(held->stack);
    *held = (struct held_wakeup){
        .stack = take_stack(self, owner, waker->stack, event->time_ns),
        .wait_key = waker->wait_key,
        .time_ns = event->time_ns,
        .pid = waker->pid,
        .tid = waker->tid,
        .flags = waker->flags,
    };
    held->stack->has_exited = false; /* its exit may have been passed on since */
    g_strlcpy(held->comm, event->text, sizeof held->comm);
    put_wakeup(self, &thread->wait);
}

static void put_earned(void *context, struct thread *thread, const struct earned_samples *earned)
{
    sequencer *self = context;
    struct wait_stack unseen = {0};
    struct wait_stack *where = earned->where ?: &unseen;
    if (where->stack == NULL) {
        where->stack = take_stack(self, thread, NULL, earned->time_ns + earned->duration_ns);
        where->stack->is_unseen = earned->where == NULL;
        where->is_passed = false;
    }
    if (earned->wait_ns != 0 && where->number == 0)
        where->number = ++self->waits;

    struct sequenced_item item = {
        .kind = ITEM_SAMPLE,
        .brings_stack = !where->is_passed,
        .stack = sampled_stack_ref(where->stack),
        .thread = snapshot_of(self, thread),
        .sample = {.event = WALL_EVENT,
                   .count = earned->count,
                   .weight = earned->count * self->wall.period_ns,
                   .state = earned->state,
                   .time_ns = earned->time_ns,
                   .duration_ns = earned->duration_ns,
                   .cpu_plus_one = where->cpu_plus_one,
                   .error = earned->error_ns > self->wall.period_ns ? earned->error_ns : 0,
                   .wait_number = earned->wait_ns != 0 ? where->number : 0,
                   .wait_ns = earned->wait_ns},
    };
    if (put(self, item))
        where->is_passed = true;
    if (earned->state == STATE_BLOCKED)
        put_wakeup(self, &thread->wait);
    sampled_stack_unref(unseen.stack);
}

struct tick {
    sequencer *self;
    const struct task_event *event;
};

static void tick_thread(void *context, struct thread *thread)
{
    const struct tick *tick = context;
    if (tick->event->type == TASK_END)
        wall_time_close(&tick->self->wall, thread, tick->event->time_ns);
    else if (thread->exit_ns == 0)
        wall_time_settle(&tick->self->wall, thread, tick->event->time_ns);
}

/* Time belongs to the thread as it was, so call this before its name or its program changes. */
static void settle_time(sequencer *self, struct thread *thread, uint64_t time_ns)
{
    if (samples_waiting(self))
        wall_time_settle(&self->wall, thread, time_ns);
}

/* Tasks and their mappings. */

/* Has a resolver attach the process's runtime before its first sample, so that this has frames. */
static void attach_early(sequencer *self, struct process *process, uint64_t time_ns)
{
    prepare_language(self, process);
    self->counts.of_runtimes++;
    put(self, (struct sequenced_item){
                  .kind = ITEM_STACK,
                  .brings_stack = true,
                  .stack = sampled_stack_new(process_snapshot(process), NULL, time_ns),
              });
}

runtime_process *sequencer_attach_early(sequencer *self, uint32_t pid, uint64_t time_ns)
{
    struct process *process = task_table_process(self->tasks, pid);
    const struct runtime *runtime = process != NULL ? process->state.runtime : NULL;
    if (!self->options.reads_runtimes || runtime == NULL || runtime->reader == NULL ||
        runtime->reader->capture == NULL)
        return NULL;
    attach_early(self, process, time_ns);
    return process->state.language;
}

static void fork_task(sequencer *self, const struct task_event *event)
{
    const struct thread *parent =
        task_table_thread(self->tasks, event->parent.pid, event->parent.tid, event->time_ns);
    jit_files *inherited = jit_files_ref(parent->process->state.jit);
    bool is_captured =
        runtime_attachment_captures(runtime_process_attachment(parent->process->state.language));
    struct process *process =
        task_table_fork(self->tasks, parent, event->pid, event->tid, event->time_ns)->process;
    if (inherited != NULL && process->state.jit == NULL)
        process_change(process)->jit =
            jit_files_new(self->options.loader, inherited, event->time_ns);
    jit_files_unref(inherited);
    if (is_captured && process->state.language == NULL)
        attach_early(self, process, event->time_ns);
}

static void rename_thread(struct thread *thread, const char *comm)
{
    if (!g_str_equal(thread->comm, comm))
        g_clear_pointer(&thread->snapshot, thread_snapshot_unref);
    g_strlcpy(thread->comm, comm, sizeof thread->comm);
}

/* Returns the thread, in a process that has no mappings, and is new if it runs another program. */
static struct thread *rediscover(sequencer *self, struct thread *thread,
                                 const struct mapping *application, uint64_t time_ns)
{
    const struct mapped_file *former = thread->process->state.application;
    bool is_long_gone = thread->exit_ns != 0 && thread->exit_ns + NS_PER_SECOND < time_ns;
    if (is_long_gone || (former != NULL && !mapped_files_agree(former, application->file)))
        return task_table_restart(self->tasks, thread, time_ns);
    g_clear_pointer(&process_change(thread->process)->space, address_space_unref);
    return thread;
}

static void map(sequencer *self, struct thread *thread, const struct task_event *event)
{
    struct mapping mapping = mapper_describe(&self->mapper, thread->process->state.space, event);
    if (event->type == TASK_FOUND)
        thread = rediscover(self, thread, &mapping, event->time_ns);
    if (mapper_add(&self->mapper, thread->process, mapping))
        pass_program(self, thread->process, event->time_ns);
    mapped_file_unref(mapping.file);
}

static void add_jit_dump(sequencer *self, struct process *process, const struct task_event *event)
{
    struct file_claim claim = task_event_claim(event);
    jit_files_add_dump(mapper_jit_files(&self->mapper, process), &claim);
    g_free(claim.path);
}

static void follow_generated_code(sequencer *self, struct process *process,
                                  const struct task_event *event)
{
    jit_files_seek_map(mapper_jit_files(&self->mapper, process), event->pid, event->tid);
    struct process_state *state = process_change(process);
    process_memory_unref(state->memory);
    state->memory = event->memory_fd >= 0 ? process_memory_new(event->memory_fd) : NULL;
}

static void exit_thread(sequencer *self, struct thread *thread, uint64_t time_ns)
{
    const struct process *process = thread->process;
    if (thread->tid == process->state.pid && process->is_sampled && process->state.jit != NULL)
        jit_files_catch_up(process->state.jit);

    /* If its switches are not followed, the last of its time is still to come. */
    if (thread->wait.phase != PHASE_NONE) {
        wall_time_see_running(&self->wall, thread, time_ns);
        wall_time_close(&self->wall, thread, time_ns);
    }
    task_table_exit(self->tasks, thread, time_ns);
}

struct exec {
    sequencer *self;
    const struct process *process;
    uint64_t time_ns;
};

static void close_if_in_process(void *context, struct thread *thread)
{
    const struct exec *exec = context;
    if (thread->process == exec->process && thread->wait.phase != PHASE_NONE)
        wall_time_close(&exec->self->wall, thread, exec->time_ns);
}

/* If the main thread has exited, another made the exec, and its old ID ends without a record. */
static void exec_thread(sequencer *self, struct thread *thread, const struct task_event *event)
{
    struct exec exec = {.self = self, .process = thread->process, .time_ns = event->time_ns};
    if (samples_waiting(self) && thread->exit_ns != 0)
        task_table_visit(self->tasks, close_if_in_process, &exec);
    settle_time(self, thread, event->time_ns);

    thread = task_table_restart(self->tasks, thread, event->time_ns);
    thread->process->is_starting = true;
    rename_thread(thread, event->text);
}

static void take_task_event(sequencer *self, const struct task_event *event)
{
    struct thread *thread = task_table_thread(self->tasks, event->pid, event->tid, event->time_ns);
    struct process *process = thread->process;

    switch (event->type) {
    case TASK_MAP:
    case TASK_FOUND:
        map(self, thread, event);
        break;
    case TASK_EXEC:
        exec_thread(self, thread, event);
        break;
    case TASK_RENAME:
        settle_time(self, thread, event->time_ns);
        rename_thread(thread, event->text);
        break;
    case TASK_EXIT:
        exit_thread(self, thread, event->time_ns);
        break;
    case TASK_WOKEN:
        take_wakeup(self, thread, event);
        break;
    case TASK_JIT_DUMP:
        add_jit_dump(self, process, event);
        break;
    case TASK_GENERATES:
        follow_generated_code(self, process, event);
        break;
    default:
        if (samples_waiting(self))
            wall_time_take(&self->wall, thread, event);
    }
}

/* These two are about a process, and the thread that they name may be gone. */
static void take_process_event(sequencer *self, const struct task_event *event)
{
    struct process *process = task_table_process(self->tasks, event->pid);
    if (process == NULL)
        return;
    if (event->type == TASK_COMMAND_LINE) {
        g_free(process->command_line);
        process->command_line = g_strdup(event->text);
        pass_program(self, process, event->time_ns);
        return;
    }
    prepare_language(self, process);
    put(self, (struct sequenced_item){
                  .kind = ITEM_MISS,
                  .process = process_snapshot_ref(process_snapshot(process)),
                  .miss = {.report = event->miss, .time_ns = event->time_ns},
              });
}

/* The machine. */

static void put_loss(const sequencer *self, enum session_loss_kind kind, uint64_t count,
                     uint64_t time_ns)
{
    put(self, (struct sequenced_item){
                  .kind = ITEM_LOSS,
                  .loss = {.kind = kind, .count = count, .time_ns = time_ns},
              });
}

static void forget_mappings(G_GNUC_UNUSED void *context, struct thread *thread)
{
    g_clear_pointer(&process_change(thread->process)->space, address_space_unref);
}

/* All tasks outside our pid namespace are number 0, and must not share one address space. */
static bool has_visible_task(const struct task_event *event)
{
    return event->pid != 0 && event->pid != TASK_ID_UNKNOWN && event->tid != TASK_ID_UNKNOWN;
}

void sequencer_take(sequencer *self, const struct task_event *event)
{
    switch (event->type) {
    case TASK_SAMPLE:
        take_sample(self, event);
        break;
    case TASK_ALLOCATION:
        take_allocation(self, event);
        break;
    case TASK_RELEASE:
        put(self, (struct sequenced_item){.kind = ITEM_RELEASE, .release = event->release});
        break;
    case TASK_HEAP_GAP:
        put(self, (struct sequenced_item){.kind = ITEM_HEAP_GAP,
                                          .heap_gap = event->heap_gap,
                                          .text = g_strdup(event->heap_gap.program)});
        break;
    case TASK_TICK:
    case TASK_END:
        if (samples_waiting(self))
            task_table_visit(self->tasks, tick_thread,
                             &(struct tick){.self = self, .event = event});
        break;
    case TASK_CGROUP:
        g_hash_table_insert(self->cgroups, g_memdup2(&event->cgroup_id, sizeof event->cgroup_id),
                            g_strdup(event->text));
        break;
    case TASK_KERNEL_CODE:
        put(self, (struct sequenced_item){
                      .kind = ITEM_KERNEL_CODE,
                      .text = g_strdup(event->text),
                      .code = {.runtime_address = event->mapping.runtime_address,
                               .size = event->mapping.size},
                  });
        break;
    case TASK_LOST:
        self->wall.last_loss_ns = event->time_ns;
        if (event->lost_count > 0)
            put_loss(self, LOSS_SAMPLES, event->lost_count, event->time_ns);
        break;
    case TASK_THROTTLED:
        put_loss(self, LOSS_THROTTLED, 1, event->time_ns);
        break;
    case TASK_SIDE_BAND_LOST:
        if (event->lost_count > 0)
            put_loss(self, LOSS_MAPPINGS, 1, event->time_ns);
        task_table_visit(self->tasks, forget_mappings, NULL);
        break;
    case TASK_FORK:
        if (has_visible_task(event))
            fork_task(self, event);
        break;
    case TASK_DETACHED:
        break;
    case TASK_COMMAND_LINE:
    case TASK_MISS:
        take_process_event(self, event);
        break;
    default:
        if (has_visible_task(event))
            take_task_event(self, event);
        else if (event->type == TASK_GENERATES)
            file_close(&(int){event->memory_fd});
    }
}

bool sequencer_wants_contents(const sequencer *self, const struct task_event *event)
{
    const struct process *process = task_table_process(self->tasks, event->pid);
    return process != NULL && mapper_may_be_moved_text(process->state.space, &event->mapping);
}
