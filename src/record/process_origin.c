#include "record/process_origin.h"

#include "record/clock.h"
#include "record/procfs.h"

bool process_origin_find(void *clock, uint32_t pid, struct process_origin *origin)
{
    struct procfs_stat stat;
    if (!procfs_stat(pid, &stat))
        return false;
    int64_t offset_ns = record_clock_boot_offset_ns(*(const struct record_clock *)clock);
    *origin = (struct process_origin){
        .parent_pid = stat.parent_pid,
        .start_ns = (uint64_t)MAX((int64_t)stat.start_ns - offset_ns, 0),
    };
    return true;
}
