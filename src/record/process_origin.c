#include "record/process_origin.h"

#include "base/file.h"
#include "record/clock.h"

#include <unistd.h>

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum { PARENT_FIELD = 1, START_FIELD = 19 };

bool process_origin_find(void *clock, uint32_t pid, struct process_origin *origin)
{
    g_autofree char *stat = file_read_text("/proc/%u/stat", pid);
    const char *name_end = stat != NULL ? strrchr(stat, ')') : NULL;
    if (name_end == NULL || name_end[1] != ' ')
        return false;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", START_FIELD + 2);
    if (g_strv_length(fields) <= START_FIELD)
        return false;

    /* The start is in ticks since the boot, on a clock that also runs while the machine sleeps. The
     * clocks are read in this order so that the result can only be too early. */
    uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t since_boot_ns = g_ascii_strtoull(fields[START_FIELD], NULL, 10) * tick_ns;
    uint64_t now_ns = record_clock_now(*(const struct record_clock *)clock);
    uint64_t age_ns = clock_now_ns(CLOCK_BOOTTIME) - since_boot_ns;
    *origin = (struct process_origin){
        .parent_pid = (uint32_t)g_ascii_strtoull(fields[PARENT_FIELD], NULL, 10),
        .start_ns = now_ns - MIN(age_ns, now_ns),
    };
    return true;
}
