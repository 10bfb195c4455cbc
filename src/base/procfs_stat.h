/* What /proc/ID/stat says of a process or a thread, and a process's exact CPU time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel keeps this many bytes of the name of a process. */
enum { PROCFS_COMM_MAX = 15 };

struct procfs_stat {
    uint32_t id, parent_pid, session_id;
    char comm[64];      /* a kernel thread's may be longer than PROCFS_COMM_MAX */
    char state;         /* of that thread, as ps(1) shows it */
    int cpu;            /* that it last ran on, or is waiting for */
    unsigned threads;   /* of its process */
    uint64_t start_ns;  /* by CLOCK_BOOTTIME, rounded down to a tick */
    bool has_ended;     /* it is a zombie, and its process has no other thread */
    bool is_ending;     /* it has ended, or has been killed, or is the last thread and in exit(2) */
    bool has_made_exec; /* since the fork that made it */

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

/* The unit in which /proc/ID/stat gives times. */
uint64_t procfs_tick_ns(void);
