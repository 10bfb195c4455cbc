/* What /proc says about tasks that were already running. Any of them may vanish at any moment. */
#pragma once

#include "track/task_event.h"

/* Each returns a GArray of uint32_t, which is empty if there are none. */
GArray *procfs_processes(void);
GArray *procfs_threads(uint32_t pid);

/* Reads a number from /proc/TID/status, such as "Tgid" in base 10 or "ShdPnd" in base 16. */
bool procfs_status(uint32_t tid, const char *field, unsigned base, uint64_t *value);

/* The kernel keeps this many bytes of the name of a process. */
enum { PROCFS_COMM_MAX = 15 };

/* What /proc/ID/stat says. */
struct procfs_stat {
    uint32_t id, parent_pid, session_id;
    char comm[64];     /* a kernel thread's may be longer than PROCFS_COMM_MAX */
    char state;        /* of that thread, as ps(1) shows it */
    int cpu;           /* that it last ran on, or is waiting for */
    unsigned threads;  /* of its process */
    uint64_t start_ns; /* by CLOCK_BOOTTIME, rounded down to a tick */
    bool has_ended;    /* it is a zombie, and its process has no other thread */
    bool is_ending;    /* it has ended, or has been killed, or is the last thread and in exit(2) */

    /* To within a tick: its time in the kernel; and of the children that its process has waited
     * for, all their time and their time in the kernel. */
    uint64_t system_ns, reaped_ns, reaped_system_ns;
};

/* Parses the text of such a file. False if it is not one. */
bool procfs_parse_stat(const char *text, struct procfs_stat *stat);

/* False if there is no such process or thread. */
bool procfs_stat(uint32_t id, struct procfs_stat *stat);

/* Likewise, but `system_ns` is that of all the threads. */
bool procfs_process_stat(uint32_t pid, struct procfs_stat *stat);

/* The CPU time of all of a process's threads, by its clock, which anyone may read. It is 0 once the
 * process has been waited for. */
uint64_t procfs_cpu_ns(uint32_t pid);

/* Whether a thread, or with `is_process` any thread of its process, has yet to exit. */
bool procfs_is_running(uint32_t tid, bool is_process);

/* Whether the main thread of a process is named `comm`. */
bool procfs_is_named(uint32_t pid, const char *comm);

/* Describes a process as events at `time_ns`: TASK_FOUND and TASK_MAP if it has mappings that we
 * may read, which the result says, and TASK_RENAME for each thread. */
bool procfs_describe(uint32_t pid, uint64_t time_ns, task_event_handler handle, void *context);

/* Returns the arguments of a process as they are now; or NULL if it has none, as during an exec. */
GStrv procfs_arguments(uint32_t pid);

/* Returns `arguments` quoted for a shell. If the process has written a title over them, such as
 * "postgres: checkpointer", returns that without its padding. */
char *procfs_format_arguments(char *const *arguments);

/* Returns a descriptor of a thread's memory, which reads nothing once that has made an exec; or -1.
 */
int procfs_open_memory(uint32_t tid);

bool procfs_read_memory(uint32_t tid, uint64_t runtime_address, void *buffer, size_t size);
