#include "record/detachments.h"

enum { PROGRAMS_MAX = 4 };

struct detachments {
    GHashTable *starting; /* pid -> name, from its exec until its first mapping */
    GPtrArray *programs;
};

detachments *detachments_new(void)
{
    detachments *self = g_new(detachments, 1);
    *self = (detachments){
        .starting = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .programs = g_ptr_array_new_with_free_func(g_free),
    };
    return self;
}

void detachments_free(detachments *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->starting);
    g_ptr_array_unref(self->programs);
    g_free(self);
}

static void observe_exit(detachments *self, void *pid)
{
    const char *name = g_hash_table_lookup(self->starting, pid);
    if (name != NULL && self->programs->len < PROGRAMS_MAX &&
        !g_ptr_array_find_with_equal_func(self->programs, name, g_str_equal, NULL))
        g_ptr_array_add(self->programs, g_strdup(name));
    g_hash_table_remove(self->starting, pid);
}

void detachments_observe(detachments *self, const struct task_event *event)
{
    void *pid = GUINT_TO_POINTER(event->pid);
    switch (event->type) {
    case TASK_EXEC:
        g_hash_table_insert(self->starting, pid, g_strdup(event->text));
        break;
    case TASK_MAP:
        g_hash_table_remove(self->starting, pid);
        break;
    case TASK_DETACHED:
    case TASK_EXIT:
        if (event->tid == event->pid)
            observe_exit(self, pid);
        break;
    case TASK_SIDE_BAND_LOST:
        g_hash_table_remove_all(self->starting); /* their mappings may be among the lost */
        break;
    default:
        break;
    }
}

const GPtrArray *detachments_programs(const detachments *self)
{
    return self->programs;
}
