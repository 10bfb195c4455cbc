/* Lists of processes, each a GArray of procfs_stat, and sets of them, each a GHashTable whose keys
 * are pids. */
#pragma once

#include "record/procfs.h"

static inline bool pid_set_has(GHashTable *set, uint32_t pid)
{
    return g_hash_table_contains(set, GUINT_TO_POINTER(pid));
}

/* Returns whether it was new. */
static inline bool pid_set_add(GHashTable *set, uint32_t pid)
{
    return g_hash_table_add(set, GUINT_TO_POINTER(pid));
}

/* Lists the processes that there are, by rising pid. Unless `seen` is NULL, leaves out those that
 * are in that set, and adds the others to it. */
GArray *process_list_read(GHashTable *seen);

/* Adds to `set` each process of `list` that descends, within the list, from one in the set. */
void process_list_add_descendants(const GArray *list, GHashTable *set);

/* Returns a GArray of uint32_t as text, such as "12, 34". Past `most` pids, it counts the rest. */
char *process_list_format_pids(const GArray *pids, unsigned most);
