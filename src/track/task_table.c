#include "track/task_table.h"

#include "base/timespan.h"
#include "track/code_image.h"
#include "track/moved_text.h"

/* A task is still sampled after its exit is announced, while the kernel frees its memory. */
#define AFTERLIFE_NS (5 * NS_PER_SECOND)

struct grave {
    uint32_t tid;
    uint64_t exit_ns;
};

struct task_table {
    GHashTable *processes; /* pid -> its newest process, while that has threads */
    GHashTable *threads;   /* tid -> thread */
    GQueue graves;         /* oldest first */
    process_undertaker undertaker;
    void *context;
};

static void *key(uint32_t id)
{
    return GUINT_TO_POINTER(id);
}

task_table *task_table_new(process_undertaker undertaker, void *context)
{
    task_table *table = g_new0(task_table, 1);
    table->undertaker = undertaker;
    table->context = context;
    table->processes = g_hash_table_new(NULL, NULL);
    table->threads = g_hash_table_new(NULL, NULL);
    return table;
}

static void free_thread(task_table *table, struct thread *thread)
{
    struct process *process = thread->process;
    g_free(thread->wait);
    g_free(thread);
    if (--process->threads > 0)
        return;

    if (g_hash_table_lookup(table->processes, key(process->pid)) == process)
        g_hash_table_remove(table->processes, key(process->pid));
    table->undertaker(table->context, process);
    address_space_release(process->space);
    g_free(process->command_line);
    g_free(process);
}

void task_table_free(task_table *table)
{
    if (table == NULL)
        return;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, table->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        free_thread(table, thread);
    g_hash_table_unref(table->threads);
    g_hash_table_unref(table->processes);
    g_queue_clear_full(&table->graves, g_free);
    g_free(table);
}

/* The caller must give the process a thread. */
static struct process *new_process(task_table *table, uint32_t pid, uint64_t time_ns)
{
    struct process *process = g_new0(struct process, 1);
    process->pid = pid;
    process->start_ns = time_ns;
    g_hash_table_insert(table->processes, key(pid), process);
    return process;
}

static struct thread *new_thread(task_table *table, struct process *process, uint32_t tid,
                                 const char *comm)
{
    struct thread *thread = g_new0(struct thread, 1);
    thread->tid = tid;
    thread->process = process;
    process->threads++;
    g_strlcpy(thread->comm, comm, sizeof thread->comm);

    struct thread *former = g_hash_table_lookup(table->threads, key(tid));
    g_hash_table_insert(table->threads, key(tid), thread);
    if (former != NULL)
        free_thread(table, former);
    return thread;
}

struct thread *task_table_thread(task_table *table, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    struct process *process = g_hash_table_lookup(table->processes, key(pid));
    struct thread *thread = g_hash_table_lookup(table->threads, key(tid));
    if (thread != NULL && thread->process == process)
        return thread;

    const struct thread *leader = g_hash_table_lookup(table->threads, key(pid));
    const char *comm = pid == 0 ? "swapper" : "[unknown]";
    if (leader != NULL && leader->process == process)
        comm = leader->comm;
    return new_thread(table, process ?: new_process(table, pid, time_ns), tid, comm);
}

struct process *task_table_process(const task_table *table, uint32_t pid)
{
    return g_hash_table_lookup(table->processes, key(pid));
}

static void fork_task(task_table *table, const struct task_event *event)
{
    const struct thread *parent =
        task_table_thread(table, event->parent.pid, event->parent.tid, event->time_ns);
    struct process *process = parent->process;

    if (event->pid != event->parent.pid) {
        process = new_process(table, event->pid, event->time_ns);
        process->parent_pid = event->parent.pid;
        process->application = parent->process->application;
        process->runtime = parent->process->runtime;
        process->command_line = g_strdup(parent->process->command_line);
        process->space = address_space_share(parent->process->space);
    }
    new_thread(table, process, event->tid, parent->comm);
}

static struct thread *restart_process(task_table *table, const struct thread *thread,
                                      uint64_t time_ns)
{
    struct process *process = new_process(table, thread->process->pid, time_ns);
    process->parent_pid = thread->process->parent_pid;
    return new_thread(table, process, thread->tid, thread->comm);
}

static void rename_thread(struct thread *thread, const char *comm)
{
    if (!g_str_equal(thread->comm, comm))
        thread->mark = (struct scribe_mark){0};
    g_strlcpy(thread->comm, comm, sizeof thread->comm);
}

static void compare_with_former(const struct mapping *former, struct mapping *added)
{
    if (former == NULL)
        return;
    bool is_same = former->image == added->image &&
                   former->start - former->file_offset == added->start - added->file_offset;
    added->is_replacement = !is_same || former->is_replacement;
    if (is_same && former->start <= added->start && former->end >= added->end)
        added->since_ns = former->since_ns;
}

/* Exec maps the program before its interpreter, so the first file is the application. */
static struct process *map(struct process *process, const struct task_event *event)
{
    const struct task_mapping *mapping = &event->mapping;
    uint64_t start = mapping->runtime_address;
    struct code_image *image = mapping->image;
    struct mapping added = {start, start + mapping->size, image ? mapping->file_offset : start,
                            image, .since_ns = event->time_ns};
    if (mapping->excerpt != NULL)
        moved_text_recognize(process->space, mapping->excerpt, &added);
    compare_with_former(address_space_find(process->space, start)
                            ?: address_space_find(process->space, added.end - 1),
                        &added);
    address_space_map(&process->space, added);
    if (image != NULL && image->runtime != RUNTIME_NONE)
        process->runtime = image->runtime;

    if (process->application != NULL || image == NULL || image->kind != IMAGE_FILE)
        return NULL;
    process->application = image;
    return process;
}

static struct process *rediscover(task_table *table, struct thread *thread,
                                  const struct task_event *event)
{
    const struct code_image *application = thread->process->application;
    bool is_long_gone = thread->exit_ns != 0 && thread->exit_ns + NS_PER_SECOND < event->time_ns;
    if (is_long_gone || (application != NULL && application != event->mapping.image))
        thread = restart_process(table, thread, event->time_ns);
    g_clear_pointer(&thread->process->space, address_space_release);
    return map(thread->process, event);
}

static void clear_graves(task_table *table, uint64_t time_ns)
{
    const struct grave *oldest;
    while ((oldest = g_queue_peek_head(&table->graves)) != NULL &&
           oldest->exit_ns + AFTERLIFE_NS < time_ns) {
        struct thread *dead = g_hash_table_lookup(table->threads, key(oldest->tid));
        if (dead != NULL && dead->exit_ns == oldest->exit_ns) {
            g_hash_table_remove(table->threads, key(oldest->tid));
            free_thread(table, dead);
        }
        g_free(g_queue_pop_head(&table->graves));
    }
}

static void bury(task_table *table, struct thread *thread, uint64_t time_ns)
{
    struct grave grave = {thread->tid, MAX(time_ns, 1)};
    thread->exit_ns = grave.exit_ns;
    clear_graves(table, time_ns);
    g_queue_push_tail(&table->graves, g_memdup2(&grave, sizeof grave));
}

void task_table_visit(task_table *table, void (*visit)(void *context, struct thread *thread),
                      void *context)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, table->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        visit(context, thread);
}

/* By way of the threads, since a process that has been replaced may still have some. */
static void mark_images(void *seen, struct thread *thread)
{
    const struct process *process = thread->process;
    if (!g_hash_table_add(seen, thread->process))
        return;

    size_t count;
    const struct mapping *mappings = address_space_list(process->space, &count);
    for (size_t i = 0; i < count; i++) {
        if (mappings[i].image != NULL)
            mappings[i].image->is_mapped = true;
    }
    if (process->application != NULL)
        process->application->is_mapped = true;
}

void task_table_tidy(task_table *table, uint64_t time_ns)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    clear_graves(table, time_ns);
    task_table_visit(table, mark_images, seen);
}

static void forget_mappings(task_table *table)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, table->processes);
    for (void *process; g_hash_table_iter_next(&processes, NULL, &process);)
        g_clear_pointer(&((struct process *)process)->space, address_space_release);
}

struct process *task_table_apply(task_table *table, const struct task_event *event)
{
    if (event->type == TASK_NEWS_LOST)
        forget_mappings(table);

    /* All tasks outside our pid namespace are number 0, and must not share one address space. */
    if (event->pid == 0 || event->pid == TASK_ID_UNKNOWN)
        return NULL;
    if (event->type == TASK_FORK) {
        fork_task(table, event);
        return NULL;
    }

    struct thread *thread = task_table_thread(table, event->pid, event->tid, event->time_ns);
    switch (event->type) {
    case TASK_MAP:
        return map(thread->process, event);
    case TASK_FOUND:
        return rediscover(table, thread, event);
    case TASK_EXEC:
        thread = restart_process(table, thread, event->time_ns);
        thread->process->is_starting = true;
        rename_thread(thread, event->text);
        return NULL;
    case TASK_RENAME:
        rename_thread(thread, event->text);
        return NULL;
    case TASK_COMMAND_LINE:
        g_free(thread->process->command_line);
        thread->process->command_line = g_strdup(event->text);
        return thread->process;
    case TASK_EXIT:
        bury(table, thread, event->time_ns);
        return NULL;
    default:
        return NULL;
    }
}
