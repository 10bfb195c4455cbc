/* What /proc says about tasks that were already running. Any of them may vanish at any moment. */
#pragma once

#include "track/task_event.h"

/* Each returns a GArray of uint32_t, which is empty if there are none. */
GArray *procfs_processes(void);
GArray *procfs_threads(uint32_t pid);

/* Reads a number from /proc/TID/status, such as "Tgid" in base 10 or "ShdPnd" in base 16. */
bool procfs_status(uint32_t tid, const char *field, unsigned base, uint64_t *value);

struct process_identity {
    uint32_t inner_pid;       /* in its own namespace */
    uint32_t user;            /* who owns the files that it makes */
    uint64_t started_unix_ns; /* or a little before */
};

bool procfs_identity(uint32_t pid, struct process_identity *identity);

/* Whether a thread, or with `is_process` any thread of its process, has yet to exit. */
bool procfs_is_running(uint32_t tid, bool is_process);

/* Describes a process as events at `time_ns`: TASK_FOUND and TASK_MAP if it has mappings that we
 * may read, which the result says, and TASK_RENAME for each thread. */
bool procfs_describe(uint32_t pid, uint64_t time_ns, task_event_handler handle, void *context);

/* Returns the command line of a process, quoted for a shell; or NULL if it has none yet, or if the
 * process is no longer named `comm`, and so may be running something else. */
char *procfs_command_line(uint32_t pid, const char *comm);
