#include "record/scout.h"

#include "base/array.h"
#include "jit/log.h"
#include "record/cgroup.h"
#include "record/jit_files.h"
#include "record/procfs.h"

#include <unistd.h>

/* A command line can be read only once exec is over, and no record says when that is. */
enum { COMMAND_LINE_ATTEMPTS = 16 };

/* What /proc would not tell is asked again, but not for every sample. */
#define RETRY_NS NS_PER_SECOND

struct known_process {
    bool has_mappings;             /* the tracker has been told of them */
    bool has_exited;               /* its main thread; it is still sampled for a while */
    bool generates, has_directory; /* it has anonymous code; the tracker has its /tmp */
    unsigned command_line_attempts;
    uint64_t visited_ns, cgroup_missed_ns;
    char comm[32];
};

struct chosen_source {
    uint32_t event, state, cpu_plus_one;
    uint64_t source_id;
};

struct scout {
    const sampler *source;
    image_pool *images;
    struct record_clock clock;
    bool wants_command_lines;
    task_event_handler handle;
    void *context;

    GHashTable *processes; /* pid -> known_process */
    GHashTable *sources;   /* tid -> GArray of chosen_source; NULL unless duplicates are expected */
    struct cgroup_tree cgroup_tree;
    GHashTable *cgroup_ids;
};

static bool add_cgroup(scout *self, uint64_t id)
{
    return g_hash_table_add(self->cgroup_ids, g_memdup2(&id, sizeof id));
}

static void visit_cgroup(scout *self, uint32_t tid, uint64_t time_ns)
{
    struct task_event event = {TASK_CGROUP, .time_ns = time_ns};
    g_autofree char *path = cgroup_of_thread(&self->cgroup_tree, tid, &event.cgroup_id);
    event.text = path;
    if (path != NULL && add_cgroup(self, event.cgroup_id))
        self->handle(self->context, &event);
}

scout *scout_new(const sampler *source, image_pool *images, struct record_clock clock,
                 bool wants_command_lines, task_event_handler handle, void *context)
{
    scout *self = g_new(scout, 1);
    *self = (scout){
        source,
        images,
        clock,
        wants_command_lines,
        handle,
        context,
        .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .cgroup_tree = cgroup_tree_find(),
        .cgroup_ids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };

    /* A command starts in our cgroup, and may be gone before its first sample is read. */
    visit_cgroup(self, (uint32_t)getpid(), record_clock_now(clock));
    return self;
}

void scout_free(scout *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->processes);
    g_clear_pointer(&self->sources, g_hash_table_unref);
    g_hash_table_unref(self->cgroup_ids);
    g_free(self->cgroup_tree.mount);
    g_free(self);
}

void scout_expect_duplicates(scout *self)
{
    if (self->sources == NULL)
        self->sources = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

static gboolean can_be_forgotten(G_GNUC_UNUSED void *pid, void *process,
                                 G_GNUC_UNUSED void *context)
{
    const struct known_process *known = process;
    return known->has_exited || !known->has_mappings;
}

void scout_tidy(scout *self)
{
    g_hash_table_foreach_remove(self->processes, can_be_forgotten, NULL);
    if (g_hash_table_size(self->cgroup_ids) > TASK_CGROUPS_KEPT)
        g_hash_table_remove_all(self->cgroup_ids);
}

static struct known_process *find_process(const scout *self, uint32_t pid)
{
    return g_hash_table_lookup(self->processes, GUINT_TO_POINTER(pid));
}

static struct known_process *remember_process(scout *self, uint32_t pid, bool has_mappings)
{
    struct known_process *process = g_new0(struct known_process, 1);
    process->has_mappings = has_mappings;
    g_hash_table_insert(self->processes, GUINT_TO_POINTER(pid), process);
    return process;
}

static void pass_jit_file(scout *self, const struct task_event *cause,
                          char *(*open)(const struct task_event *, struct task_event *))
{
    struct task_event event;
    char *text = open(cause, &event);
    self->handle(self->context, &event);
    g_free(text);
}

static void seek_directory(scout *self, const struct task_event *cause)
{
    struct known_process *process = find_process(self, cause->pid);
    if (process != NULL && process->generates && !process->has_directory) {
        process->has_directory = true;
        pass_jit_file(self, cause, jit_files_open_directory);
        pass_jit_file(self, cause, jit_files_open_memory);
    }
}

static void pass_mapping(scout *self, struct task_event *event, uint64_t mapped_unix_ns)
{
    if (jit_is_dump_path(event->text)) {
        pass_jit_file(self, event, jit_files_open_dump);
        return;
    }

    uint8_t excerpt[TASK_EXCERPT_SIZE];
    event->mapping.image = image_pool_find(self->images, event, mapped_unix_ns);
    bool is_generated = event->mapping.image == NULL && !g_str_equal(event->text, "[vsyscall]");
    event->mapping.excerpt =
        is_generated && jit_files_read_excerpt(event, excerpt) ? excerpt : NULL;
    self->handle(self->context, event);
    event->mapping.excerpt = NULL;

    struct known_process *process = find_process(self, event->pid);
    if (is_generated && process != NULL) {
        process->generates = true;
        seek_directory(self, event);
    }
}

static void pass_from_procfs(void *context, struct task_event *event)
{
    scout *self = context;
    if (event->type == TASK_MAP || event->type == TASK_FOUND)
        pass_mapping(self, event, UINT64_MAX);
    else
        self->handle(self->context, event);
}

static void visit(scout *self, uint32_t pid, uint64_t time_ns)
{
    struct known_process *process = remember_process(self, pid, false);
    process->visited_ns = time_ns;
    process->has_mappings = procfs_describe(pid, time_ns, pass_from_procfs, self);
}

void scout_visit(scout *self, uint32_t pid)
{
    visit(self, pid, record_clock_now(self->clock));
}

static void seek_command_line(scout *self, const struct task_event *cause)
{
    struct known_process *process = find_process(self, cause->pid);
    if (process == NULL || process->command_line_attempts == 0)
        return;

    g_autofree char *line = procfs_command_line(cause->pid, process->comm);
    struct task_event event = {TASK_COMMAND_LINE, cause->pid, cause->tid, cause->time_ns,
                               .text = line};
    process->command_line_attempts = line != NULL ? 0 : process->command_line_attempts - 1;
    if (line != NULL)
        self->handle(self->context, &event);
}

static bool is_duplicate(scout *self, const struct task_event *event)
{
    const struct task_sample *sample = &event->sample;
    GArray *chosen = g_hash_table_lookup(self->sources, GUINT_TO_POINTER(event->tid));
    if (chosen == NULL) {
        chosen = ARRAY_NEW(struct chosen_source);
        g_hash_table_insert(self->sources, GUINT_TO_POINTER(event->tid), chosen);
    }

    ARRAY_FOR_EACH (struct chosen_source, source, chosen) {
        if (source->event == sample->event && source->state == sample->state &&
            source->cpu_plus_one == sample->cpu_plus_one)
            return source->source_id != sample->source_id;
    }
    struct chosen_source first = {sample->event, sample->state, sample->cpu_plus_one,
                                  sample->source_id};
    g_array_append_val(chosen, first);
    return false;
}

static void seek_cgroup(scout *self, const struct task_event *event)
{
    const uint64_t *id = &event->sample.cgroup_id;
    if (*id == 0 || g_hash_table_contains(self->cgroup_ids, id))
        return;
    struct known_process *process = find_process(self, event->pid);
    if (process->cgroup_missed_ns != 0 && event->time_ns < process->cgroup_missed_ns + RETRY_NS)
        return;
    visit_cgroup(self, event->tid, event->time_ns);
    if (!g_hash_table_contains(self->cgroup_ids, id))
        process->cgroup_missed_ns = event->time_ns;
}

/* A stranger has joined the cgroup, or was started while news was being dropped. If it has made an
 * exec since, /proc describes another program, and its samples are better left without a name. */
static void meet_stranger(scout *self, uint32_t pid, uint64_t time_ns)
{
    if (sampler_holds_exec(self->source, pid))
        remember_process(self, pid, false)->visited_ns = time_ns;
    else
        visit(self, pid, time_ns);
}

static void prepare_for_sample(scout *self, const struct task_event *event)
{
    if (event->pid == 0 || event->pid == UINT32_MAX)
        return;

    const struct known_process *process = find_process(self, event->pid);
    if (process == NULL || (!process->has_mappings && event->sample.mode == MODE_USER &&
                            event->time_ns >= process->visited_ns + RETRY_NS))
        meet_stranger(self, event->pid, event->time_ns);
    seek_command_line(self, event);
    seek_directory(self, event);
    seek_cgroup(self, event);
}

static void note_fork(scout *self, const struct task_event *event)
{
    if (event->pid == event->parent.pid)
        return;
    const struct known_process *parent = find_process(self, event->parent.pid);
    bool generates = parent != NULL && parent->generates;
    if (parent != NULL && parent->has_mappings)
        remember_process(self, event->pid, true)->generates = generates;
    else
        g_hash_table_remove(self->processes, GUINT_TO_POINTER(event->pid));
}

static void note_exec(scout *self, const struct task_event *event)
{
    struct known_process *process = remember_process(self, event->pid, true);
    process->command_line_attempts = self->wants_command_lines ? COMMAND_LINE_ATTEMPTS : 0;
    g_strlcpy(process->comm, event->text, sizeof process->comm);
}

static void note_exit(scout *self, const struct task_event *event)
{
    struct known_process *process = find_process(self, event->pid);
    if (process != NULL && event->pid == event->tid)
        process->has_exited = true;
    if (self->sources != NULL)
        g_hash_table_remove(self->sources, GUINT_TO_POINTER(event->tid));
}

void scout_examine(void *context, struct task_event *event)
{
    scout *self = context;

    switch (event->type) {
    case TASK_SAMPLE:
        if (self->sources != NULL && event->sample.source_id != 0 && is_duplicate(self, event))
            return;
        prepare_for_sample(self, event);
        break;
    case TASK_MAP:
        if (event->pid == 0) /* outside our pid namespace, where no sample can be tied to it */
            return;
        seek_command_line(self, event);
        pass_mapping(self, event, event->time_ns + record_clock_anchor(self->clock));
        return;
    case TASK_FORK:
        note_fork(self, event);
        break;
    case TASK_EXEC:
        note_exec(self, event);
        break;
    case TASK_EXIT:
        note_exit(self, event);
        break;
    case TASK_CGROUP:
        add_cgroup(self, event->cgroup_id);
        break;
    case TASK_NEWS_LOST:
        g_hash_table_remove_all(self->processes);
        break;
    default:
        break;
    }
    self->handle(self->context, event);
}
