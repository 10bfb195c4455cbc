#include "record/process_list.h"

#include "base/array.h"

GArray *process_list_read(GHashTable *seen)
{
    GArray *list = ARRAY_NEW(struct procfs_stat);
    g_autoptr(GArray) pids = procfs_processes();
    ARRAY_FOR_EACH (uint32_t, pid, pids) {
        struct procfs_stat process;
        if ((seen == NULL || pid_set_add(seen, *pid)) && procfs_stat(*pid, &process))
            g_array_append_val(list, process);
    }
    return list;
}

/* A child nearly always has a higher pid than its parent, so few passes are needed. */
void process_list_add_descendants(const GArray *list, GHashTable *set)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        ARRAY_FOR_EACH (struct procfs_stat, process, list) {
            if (pid_set_has(set, process->parent_pid) && pid_set_add(set, process->id))
                has_grown = true;
        }
    }
}

char *process_list_format_pids(const GArray *pids, unsigned most)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(pids->len, most); i++)
        g_string_append_printf(text, "%s%u", i > 0 ? ", " : "", g_array_index(pids, uint32_t, i));
    if (pids->len > most)
        g_string_append_printf(text, " and %u more", pids->len - most);
    return g_string_free(text, FALSE);
}
