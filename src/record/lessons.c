#include "record/lessons.h"

#include "base/timespan.h"
#include "record/arena.h"

/* The driver hears of a change late. Where one library has just replaced another, a third may soon
 * follow, so that range is left to the copy for a while. */
#define PROBATION_NS NS_PER_SECOND

/* If all that runs does not fit, some of it is left to the copy, and not taught over and over. */
#define EPOCH_MIN_NS (10 * NS_PER_SECOND)

struct lesson {
    struct driver_key key;
    uint64_t given_ns; /* by the clock, and not as of an event */
    uint64_t stale_ns; /* when a probation ends */
};

struct lessons {
    driver *pupil;
    tracker *source;
    arena *tables;
    uint64_t emptied_ns;
    GHashTable *given; /* pid -> lesson */
    uint32_t serial;
};

lessons *lessons_new(driver *pupil, tracker *source)
{
    lessons self = {pupil, source, arena_new(driver_arena(pupil)),
                    .given = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&self, sizeof self);
}

void lessons_free(lessons *self)
{
    if (self == NULL)
        return;
    arena_free(self->tables);
    g_hash_table_unref(self->given);
    g_free(self);
}

static void start_afresh(lessons *self, uint64_t time_ns)
{
    arena_empty(self->tables);
    g_hash_table_remove_all(self->given);
    self->emptied_ns = time_ns;
}

static void teach_process(lessons *self, const struct process *process,
                          const struct driver_key *key, uint64_t time_ns)
{
    struct lesson lesson = {*key, .stale_ns = UINT64_MAX};
    g_autoptr(GArray) settled = ARRAY_NEW(struct mapping);
    size_t count;
    const struct mapping *all = address_space_list(process->space, &count);
    for (size_t i = 0; i < count; i++) {
        if (all[i].image != NULL && all[i].is_replacement &&
            time_ns < all[i].since_ns + PROBATION_NS)
            lesson.stale_ns = MIN(lesson.stale_ns, all[i].since_ns + PROBATION_NS);
        else
            g_array_append_val(settled, all[i]);
    }

    struct driver_process entry = {.taught_ns = time_ns, .serial = ++self->serial};
    if (!arena_add_mappings(self->tables, settled, &entry))
        return;
    driver_set_process(self->pupil, key, &entry);
    lesson.given_ns = clock_now_ns(CLOCK_MONOTONIC);
    g_hash_table_insert(self->given, GUINT_TO_POINTER(process->pid),
                        g_memdup2(&lesson, sizeof lesson));
}

static void answer_miss(lessons *self, const struct task_event *event)
{
    const struct process *process = tracker_process(self->source, event->pid);
    if (arena_is_full(self->tables) && event->time_ns >= self->emptied_ns + EPOCH_MIN_NS)
        start_afresh(self, event->time_ns);
    if (process == NULL)
        return;

    /* Many misses may have queued up behind the one that was answered. */
    const struct task_miss *miss = &event->miss;
    struct driver_key key = {miss->start_time, miss->tgid, miss->exec_id};
    const struct lesson *given = g_hash_table_lookup(self->given, GUINT_TO_POINTER(event->pid));
    if (given == NULL || memcmp(&given->key, &key, sizeof key) != 0 ||
        event->time_ns >= given->stale_ns ||
        (!miss->knew_process && event->time_ns > given->given_ns))
        teach_process(self, process, &key, event->time_ns);

    const struct mapping *mapping = address_space_find(process->space, miss->runtime_address);
    if (mapping != NULL && mapping->image != NULL)
        (miss->knew_process ? arena_add_address : arena_add_block)(
            self->tables, mapping->image,
            miss->runtime_address - mapping->start + mapping->file_offset);
}

static void teach_stack(lessons *self)
{
    struct built_stack stack = tracker_last_stack(self->source);
    for (const struct code_frame *frame = stack.frames; frame < stack.frames + stack.count;
         frame++) {
        if (frame->image->unwind_table != NULL)
            arena_add_block(self->tables, frame->image, frame->file_offset - frame->is_return);
    }
}

static void forget_process(lessons *self, uint32_t pid)
{
    const struct lesson *given = g_hash_table_lookup(self->given, GUINT_TO_POINTER(pid));
    if (given != NULL) {
        driver_set_process(self->pupil, &given->key, NULL);
        g_hash_table_remove(self->given, GUINT_TO_POINTER(pid));
    }
}

void lessons_observe(lessons *self, const struct task_event *event)
{
    switch (event->type) {
    case TASK_MISS:
        answer_miss(self, event);
        break;
    case TASK_SAMPLE:
        if (event->sample.stack_size > 0)
            teach_stack(self);
        break;
    case TASK_EXIT:
        if (event->pid == event->tid)
            forget_process(self, event->pid);
        break;
    case TASK_MAP:
    case TASK_FOUND:
    case TASK_EXEC:
        forget_process(self, event->pid);
        break;
    case TASK_NEWS_LOST:
        start_afresh(self, event->time_ns);
        break;
    default:
        break;
    }
}
