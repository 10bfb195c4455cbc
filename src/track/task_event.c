#include "track/task_event.h"

#include <inttypes.h>

char *task_mapped_path(const struct task_event *event)
{
    static const char mark[] = " (deleted)";
    size_t mark_length = g_str_has_suffix(event->text, mark) ? strlen(mark) : 0;
    return g_strndup(event->text, strlen(event->text) - mark_length);
}

GStrv task_mapped_ways(const struct task_event *event)
{
    uint64_t start = event->mapping.runtime_address, end = start + event->mapping.size;
    char *path = task_mapped_path(event);
    char *ways[] = {
        g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, event->tid, start, end),
        g_strdup_printf("/proc/%u/root%s", event->tid, path),
        g_strdup_printf("/proc/%u/exe", event->tid),
        path,
        NULL,
    };
    return g_memdup2(ways, sizeof ways);
}
