#include "track/task_table.h"

#include "base/timespan.h"

#define KEPT_AFTER_EXIT_NS (5 * NS_PER_SECOND)

struct exit_time {
    uint32_t tid;
    uint64_t exit_ns;
};

struct task_table {
    GHashTable *processes; /* pid -> its newest process, while that has threads */
    GHashTable *threads;   /* tid -> thread */
    GQueue exits;          /* of exit_time, oldest first */
    uint64_t process_count;
    process_end_handler handle_end;
    void *context;

    /* The recording is over. Its processes run on, and samples of them may still be waiting. */
    bool is_closing;
};

struct process_state *process_change(struct process *process)
{
    g_clear_pointer(&process->snapshot, process_snapshot_unref);
    return &process->state;
}

struct process_snapshot *process_snapshot(struct process *process)
{
    if (process->snapshot == NULL)
        process->snapshot = process_snapshot_new(&process->state);
    return process->snapshot;
}

static void *key(uint32_t id)
{
    return GUINT_TO_POINTER(id);
}

task_table *task_table_new(process_end_handler handle_end, void *context)
{
    task_table *table = g_new(task_table, 1);
    *table = (task_table){
        .processes = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new(NULL, NULL),
        .handle_end = handle_end,
        .context = context,
    };
    return table;
}

static void free_process(task_table *table, struct process *process)
{
    if (task_table_process(table, process->state.pid) == process)
        g_hash_table_remove(table->processes, key(process->state.pid));
    if (!table->is_closing)
        runtime_process_end(process->state.language);
    table->handle_end(table->context, process);
    process_state_clear(process_change(process));
    g_free(process->command_line);
    g_free(process);
}

static void free_thread(void *table, struct thread *thread)
{
    struct process *process = thread->process;
    wait_clear(&thread->wait);
    thread_snapshot_unref(thread->snapshot);
    g_free(thread);
    if (--process->threads == 0)
        free_process(table, process);
}

void task_table_free(task_table *table)
{
    if (table == NULL)
        return;
    table->is_closing = true;
    task_table_visit(table, free_thread, table);
    g_hash_table_unref(table->threads);
    g_hash_table_unref(table->processes);
    g_queue_clear_full(&table->exits, g_free);
    g_free(table);
}

/* The caller must give the process a thread. */
static struct process *new_process(task_table *table, uint32_t pid, uint32_t parent_pid,
                                   uint64_t time_ns)
{
    struct process *process = g_new0(struct process, 1);
    process->state = (struct process_state){
        .serial = ++table->process_count,
        .pid = pid,
        .parent_pid = parent_pid,
        .start_ns = time_ns,
    };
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
    struct process *process = task_table_process(table, pid);
    struct thread *thread = g_hash_table_lookup(table->threads, key(tid));
    if (thread != NULL && thread->process == process)
        return thread;

    const struct thread *leader = g_hash_table_lookup(table->threads, key(pid));
    const char *comm = pid == 0 ? "swapper" : "[unknown]";
    if (leader != NULL && leader->process == process)
        comm = leader->comm;
    return new_thread(table, process ?: new_process(table, pid, 0, time_ns), tid, comm);
}

bool task_table_has_thread(const task_table *table, uint32_t pid, uint32_t tid)
{
    const struct thread *thread = g_hash_table_lookup(table->threads, key(tid));
    return thread != NULL && thread->process == task_table_process(table, pid);
}

struct process *task_table_process(const task_table *table, uint32_t pid)
{
    return g_hash_table_lookup(table->processes, key(pid));
}

struct thread *task_table_fork(task_table *table, const struct thread *parent, uint32_t pid,
                               uint32_t tid, uint64_t time_ns)
{
    struct process *process = parent->process;
    const struct process_state *inherited = &parent->process->state;
    if (pid != inherited->pid) {
        process = new_process(table, pid, inherited->pid, time_ns);
        process->state.space = address_space_ref(inherited->space);
        process->state.application = mapped_file_ref(inherited->application);
        process->state.file_count = inherited->file_count;
        process->state.runtime = inherited->runtime;
        process->command_line = g_strdup(parent->process->command_line);
    }
    return new_thread(table, process, tid, parent->comm);
}

struct thread *task_table_restart(task_table *table, struct thread *thread, uint64_t time_ns)
{
    const struct process_state *former = &thread->process->state;
    runtime_process_end(former->language);
    struct process *process = new_process(table, former->pid, former->parent_pid, time_ns);
    struct wait wait = thread->wait;
    thread->wait = (struct wait){0};
    wait_clear(&wait);

    struct thread *successor = new_thread(table, process, thread->tid, thread->comm);
    successor->wait = wait;
    return successor;
}

void task_table_tidy(task_table *table, uint64_t time_ns)
{
    const struct exit_time *oldest;
    while ((oldest = g_queue_peek_head(&table->exits)) != NULL &&
           oldest->exit_ns + KEPT_AFTER_EXIT_NS < time_ns) {
        struct thread *dead = g_hash_table_lookup(table->threads, key(oldest->tid));
        if (dead != NULL && dead->exit_ns == oldest->exit_ns) {
            g_hash_table_remove(table->threads, key(oldest->tid));
            free_thread(table, dead);
        }
        g_free(g_queue_pop_head(&table->exits));
    }
}

void task_table_exit(task_table *table, struct thread *thread, uint64_t time_ns)
{
    struct exit_time exit = {.tid = thread->tid, .exit_ns = MAX(time_ns, 1)};
    thread->exit_ns = exit.exit_ns;
    task_table_tidy(table, time_ns);
    g_queue_push_tail(&table->exits, g_memdup2(&exit, sizeof exit));
}

void task_table_visit(task_table *table, void (*visit)(void *context, struct thread *thread),
                      void *context)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, table->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        visit(context, thread);
}
