#include "record/process_reader.h"

#include "base/array.h"
#include "record/procfs.h"

struct description {
    struct load_job job;
    uint32_t pid;
    uint64_t time_ns;

    /* The result: */
    bool has_mappings;
    GArray *events;
    GStringChunk *texts; /* what the events point to */
};

struct process_reader {
    loader *owner;
    GHashTable *stuck; /* pid -> the description that was given up on */
};

process_reader *process_reader_new(loader *owner)
{
    process_reader *self = g_new(process_reader, 1);
    *self = (process_reader){
        .owner = owner,
        .stuck = g_hash_table_new_full(NULL, NULL, NULL, load_job_unref),
    };
    return self;
}

void process_reader_free(process_reader *self)
{
    g_hash_table_unref(self->stuck);
    g_free(self);
}

static void keep_event(void *context, struct task_event *event)
{
    struct description *description = context;
    struct task_event kept = *event;
    kept.text = g_string_chunk_insert(description->texts, event->text);
    g_array_append_val(description->events, kept);
}

static void run_description(void *data)
{
    struct description *description = data;
    description->has_mappings =
        procfs_describe(description->pid, description->time_ns, keep_event, description);
}

static void clear_description(void *data)
{
    struct description *description = data;
    g_array_unref(description->events);
    g_string_chunk_free(description->texts);
}

static gboolean has_answered(G_GNUC_UNUSED void *pid, void *job, G_GNUC_UNUSED void *context)
{
    return load_job_is_done(job);
}

bool process_reader_describe(process_reader *self, uint32_t pid, uint64_t time_ns,
                             task_event_handler handle, void *context)
{
    g_hash_table_foreach_remove(self->stuck, has_answered, NULL);
    if (g_hash_table_contains(self->stuck, GUINT_TO_POINTER(pid)))
        return false;

    auto_job struct description *description =
        load_job_new(sizeof *description, run_description, clear_description);
    description->pid = pid;
    description->time_ns = time_ns;
    description->events = ARRAY_NEW(struct task_event);
    description->texts = g_string_chunk_new(1024);
    load_job_start(self->owner, &description->job);
    if (!load_job_wait(&description->job, PATIENCE_FULL)) {
        g_hash_table_insert(self->stuck, GUINT_TO_POINTER(pid), g_steal_pointer(&description));
        return false;
    }

    ARRAY_FOR_EACH (struct task_event, event, description->events)
        handle(context, event);
    return description->has_mappings;
}
