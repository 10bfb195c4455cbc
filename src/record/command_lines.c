#include "record/command_lines.h"

#include "record/procfs.h"

/* A command line can be read only once exec is over, and no record says when that is. So it is
 * tried again after pauses that double, and come to most of a second. */
enum { FIRST_PAUSE_US = 100, ATTEMPTS = 13 };

struct reading {
    struct load_job job;
    uint32_t pid; /* that made the exec */
    char comm[32];
    char *line; /* the result; or NULL */
};

struct command_lines {
    loader *reader;
    task_event_handler handle;
    void *context;
    GHashTable *readings; /* pid -> reading, until it is delivered */
};

command_lines *command_lines_new(loader *reader, task_event_handler handle, void *context)
{
    command_lines *self = g_new(command_lines, 1);
    *self = (command_lines){
        .reader = reader,
        .handle = handle,
        .context = context,
        .readings = g_hash_table_new_full(NULL, NULL, NULL, load_job_unref),
    };
    return self;
}

void command_lines_free(command_lines *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->readings);
    g_free(self);
}

static void run_reading(void *data)
{
    struct reading *reading = data;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        reading->line = procfs_command_line(reading->pid, reading->comm);
        if (reading->line != NULL || !procfs_is_running_as(reading->pid, reading->comm))
            return;
        g_usleep((unsigned long)FIRST_PAUSE_US << attempt);
    }
}

static void clear_reading(void *data)
{
    g_free(((struct reading *)data)->line);
}

static void begin_reading(command_lines *self, const struct task_event *exec)
{
    struct reading *reading = load_job_new(sizeof *reading, run_reading, clear_reading);
    reading->pid = exec->pid;
    g_strlcpy(reading->comm, exec->text, sizeof reading->comm);
    load_job_start(self->reader, &reading->job);
    g_hash_table_insert(self->readings, GUINT_TO_POINTER(exec->pid), reading);
}

/* Returns whether the reading is over. */
static bool deliver(command_lines *self, uint32_t pid, const struct reading *reading,
                    uint64_t time_ns)
{
    if (!load_job_is_done(&reading->job))
        return false;
    struct task_event event = {
        .type = TASK_COMMAND_LINE,
        .pid = pid,
        .tid = pid,
        .time_ns = time_ns,
        .text = reading->line,
    };
    if (reading->line != NULL)
        self->handle(self->context, &event);
    return true;
}

/* A child inherits its parent's line, even if that is still being read. */
static void inherit_reading(command_lines *self, const struct task_event *fork)
{
    struct reading *reading =
        g_hash_table_lookup(self->readings, GUINT_TO_POINTER(fork->parent.pid));
    g_hash_table_remove(self->readings, GUINT_TO_POINTER(fork->pid));
    if (reading == NULL)
        return;
    refcount_take(&reading->job.references);
    g_hash_table_insert(self->readings, GUINT_TO_POINTER(fork->pid), reading);
}

/* After an exec, or a fork that reuses the id, a line would be given to another process. */
void command_lines_observe(command_lines *self, const struct task_event *event)
{
    if (event->type == TASK_FORK || event->type == TASK_EXEC)
        command_lines_deliver(self, event->time_ns, false);
    if (event->type == TASK_FORK && event->pid != event->parent.pid)
        inherit_reading(self, event);
    if (event->type == TASK_EXEC)
        begin_reading(self, event);
}

void command_lines_deliver(command_lines *self, uint64_t time_ns, bool waits)
{
    GHashTableIter readings;
    g_hash_table_iter_init(&readings, self->readings);
    void *pid;
    for (struct reading *reading; g_hash_table_iter_next(&readings, &pid, (void **)&reading);) {
        if (waits)
            load_job_wait(&reading->job, PATIENCE_BRIEF);
        if (deliver(self, GPOINTER_TO_UINT(pid), reading, time_ns))
            g_hash_table_iter_remove(&readings);
    }
}
