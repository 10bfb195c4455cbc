/* The processes and threads that exist at the time of the last event.
 * Fork copies a process, exec starts a new one, and a reused id is another task. */
#pragma once

#include "track/address_space.h"
#include "track/runtime.h"
#include "track/task_event.h"

/* Stands for every task whose id cannot be seen: one in another pid namespace, or half gone. */
#define TASK_ID_UNKNOWN UINT32_MAX

/* Where something was last written to the session: the scribe's segment, and its number there. */
struct scribe_mark {
    uint32_t segment, number;
};

struct process {
    uint32_t pid, parent_pid;
    uint64_t start_ns;
    struct code_image *application; /* NULL for a kernel thread, or until exec has mapped it */
    char *command_line;             /* or NULL */
    address_space *space;
    bool is_starting; /* it has not been seen to run since exec, so its registers may be stale */
    struct scribe_mark mark;
    enum runtime runtime;

    /* The tracker's: */
    struct generated *generated; /* or NULL */
    uint64_t unnamed;            /* samples that need its runtime to name them */
    uint64_t cut_in_generated;

    unsigned threads; /* which hold it */
};

struct thread {
    uint32_t tid;
    struct process *process;
    char comm[32];
    uint64_t cgroup_id;
    uint64_t exit_ns;  /* 0 while it lives */
    struct wait *wait; /* the tracker's; or NULL */
    struct scribe_mark mark;
};

typedef struct task_table task_table;

/* Is told of each process just before it is freed. */
typedef void (*process_undertaker)(void *context, struct process *process);

task_table *task_table_new(process_undertaker undertaker, void *context);
void task_table_free(task_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(task_table, task_table_free)

/* Returns a thread, making it and its process up if they are unknown. It is valid until the table
 * is next used. */
struct thread *task_table_thread(task_table *table, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Returns the newest process with that id, or NULL. */
struct process *task_table_process(const task_table *table, uint32_t pid);

/* `visit` must not use the table. */
void task_table_visit(task_table *table, void (*visit)(void *context, struct thread *thread),
                      void *context);

/* Forgets the tasks that are long gone, and marks the images of the others as `is_mapped`. */
void task_table_tidy(task_table *table, uint64_t time_ns);

/* Applies an event about a task, or TASK_NEWS_LOST. Returns the process whose application or
 * command line it set, if any. */
struct process *task_table_apply(task_table *table, const struct task_event *event);
