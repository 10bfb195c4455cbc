#include "base/procfs_stat.h"

#include "base/file.h"
#include "base/timespan.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

uint64_t procfs_tick_ns(void)
{
    return NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool procfs_parse_stat(const char *text, struct procfs_stat *stat)
{
    /* The fields are counted from the one after the name, which may hold any character. */
    enum {
        STATE,
        PARENT,
        SESSION = 3,
        FLAGS = 6,
        SYSTEM = 12,
        REAPED_USER,
        REAPED_SYSTEM,
        THREADS = 17,
        START = 19,
        PENDING = 28,
        PROCESSOR = 36,
        FIELDS
    };
    enum { PF_EXITING = 4, PF_FORKNOEXEC = 0x40 };
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (open == NULL || close == NULL || close < open || close[1] != ' ')
        return false;
    g_auto(GStrv) fields = g_strsplit(close + 2, " ", FIELDS + 1);
    if (g_strv_length(fields) < FIELDS)
        return false;

    uint64_t tick_ns = procfs_tick_ns();
    *stat = (struct procfs_stat){
        .id = (uint32_t)g_ascii_strtoull(text, NULL, 10),
        .parent_pid = (uint32_t)g_ascii_strtoull(fields[PARENT], NULL, 10),
        .session_id = (uint32_t)g_ascii_strtoull(fields[SESSION], NULL, 10),
        .state = fields[STATE][0],
        .cpu = (int)g_ascii_strtoull(fields[PROCESSOR], NULL, 10),
        .threads = (unsigned)g_ascii_strtoull(fields[THREADS], NULL, 10),
        .start_ns = g_ascii_strtoull(fields[START], NULL, 10) * tick_ns,
        .system_ns = g_ascii_strtoull(fields[SYSTEM], NULL, 10) * tick_ns,
        .reaped_system_ns = g_ascii_strtoull(fields[REAPED_SYSTEM], NULL, 10) * tick_ns,
    };
    stat->reaped_ns =
        stat->reaped_system_ns + g_ascii_strtoull(fields[REAPED_USER], NULL, 10) * tick_ns;
    g_strlcpy(stat->comm, open + 1, MIN(sizeof stat->comm, (size_t)(close - open)));

    uint64_t flags = g_ascii_strtoull(fields[FLAGS], NULL, 10);
    stat->has_made_exec = (flags & PF_FORKNOEXEC) == 0;

    bool is_exiting = (flags & PF_EXITING) != 0;
    bool is_killed = (g_ascii_strtoull(fields[PENDING], NULL, 10) >> (SIGKILL - 1) & 1) != 0;
    stat->has_ended = (stat->state == 'Z' || stat->state == 'X') && stat->threads <= 1;
    stat->is_ending = stat->has_ended || is_killed || (is_exiting && stat->threads <= 1);
    return true;
}

/* /proc/ID/stat itself adds up the times of all the threads, which is slow if they are many. */
bool procfs_stat(uint32_t id, struct procfs_stat *stat)
{
    g_autofree char *text = file_read_text("/proc/%u/task/%u/stat", id, id);
    return text != NULL && procfs_parse_stat(text, stat);
}

bool procfs_process_stat(uint32_t pid, struct procfs_stat *stat)
{
    g_autofree char *text = file_read_text("/proc/%u/stat", pid);
    return text != NULL && procfs_parse_stat(text, stat);
}

uint64_t procfs_cpu_ns(uint32_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return timespec_to_ns(used);
}
