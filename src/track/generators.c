#include "track/generators.h"

#include "base/file.h"
#include "track/generated.h"

struct generators {
    scribe *book;
    uint64_t *unnamed;
    GHashTable *processes; /* those that have a `generated` */
};

static void release(void *data)
{
    g_clear_pointer(&((struct process *)data)->generated, generated_free);
}

generators *generators_new(scribe *book, uint64_t unnamed[RUNTIMES])
{
    generators self = {book, unnamed, g_hash_table_new_full(NULL, NULL, release, NULL)};
    return g_memdup2(&self, sizeof self);
}

void generators_free(generators *self)
{
    g_hash_table_unref(self->processes);
    g_free(self);
}

static generated *enrol(generators *self, struct process *process, jit_names *inherited)
{
    if (process->generated == NULL) {
        process->generated =
            generated_new(self->book, process->pid, jit_names_new(inherited, process->start_ns));
        g_hash_table_add(self->processes, process);
    }
    return process->generated;
}

void generators_observe(generators *self, const task_table *tasks, const struct task_event *event)
{
    struct process *process = task_table_process(tasks, event->pid), *parent;
    switch (event->type) {
    case TASK_JIT_DUMP:
    case TASK_JIT_DIRECTORY:
    case TASK_JIT_MEMORY:
        if (process != NULL)
            generated_add(enrol(self, process, NULL), event);
        else
            file_close(&(int){event->jit.fd});
        break;
    case TASK_MAP:
    case TASK_FOUND:
        if (process != NULL && (event->mapping.image == NULL || process->runtime != RUNTIME_NONE))
            enrol(self, process, NULL);
        break;
    case TASK_FORK:
        parent = task_table_process(tasks, event->parent.pid);
        if (process != NULL && parent != NULL && parent->generated != NULL)
            enrol(self, process, generated_names(parent->generated));
        break;
    case TASK_EXIT: /* before anyone tidies its files away */
        if (process != NULL && process->generated != NULL && event->pid == event->tid)
            generated_settle(process->generated, false);
        break;
    default:
        break;
    }
}

/* A runtime that has a file may still be holding back its newest names. */
static void settle(generators *self, struct process *process, bool is_final)
{
    generated_settle(process->generated, is_final);
    if (!is_final || process->runtime == RUNTIME_NONE)
        return;

    bool has_names = jit_names_exist(generated_names(process->generated));
    uint64_t count = has_names ? generated_unplaced(process->generated) : process->unnamed;
    if (process->runtime == RUNTIME_JVM)
        count = MAX(count, process->cut_in_generated); /* its advice is for stacks too */
    if (count <= (has_names ? process->unnamed / 10 : 0))
        return;
    if (self->unnamed[process->runtime] == 0)
        scribe_put(self->book,
                   &(struct session_record){SESSION_NOTE,
                                            .note = {.text = runtime_advice(process->runtime)}},
                   0);
    self->unnamed[process->runtime] += count;
}

void generators_bury(generators *self, struct process *process)
{
    if (process->generated != NULL) {
        settle(self, process, true);
        g_hash_table_remove(self->processes, process);
    }
}

void generators_number_frames(struct process *process, struct built_stack stack, uint64_t time_ns,
                              uint64_t count)
{
    bool has_any = false;
    for (size_t i = 0; process->generated != NULL && i < stack.count; i++) {
        if (stack.frames[i].image->kind == IMAGE_ANONYMOUS) {
            generated_number_frame(process->generated, &stack.frames[i], time_ns,
                                   has_any ? 0 : count);
            has_any = true;
        }
    }
    if (session_stack_is_cut(stack.root) &&
        stack.frames[stack.count - 1].image->kind == IMAGE_ANONYMOUS)
        process->cut_in_generated += count;
    if (has_any || runtime_only_interprets(process->runtime))
        process->unnamed += count;
}

void generators_settle(generators *self, bool is_final)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, self->processes);
    for (void *process; g_hash_table_iter_next(&processes, &process, NULL);)
        settle(self, process, is_final);
}
