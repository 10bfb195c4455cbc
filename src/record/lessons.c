#include "record/lessons.h"

#include "base/idmap.h"
#include "base/timespan.h"
#include "record/arena.h"

/* The driver hears of a change late. Where one library has just replaced another, a third may soon
 * follow, so that range is left to the copy for a while. */
#define PROBATION_NS NS_PER_SECOND

/* If all that runs does not fit, some of it is left to the copy, and not taught over and over. */
#define RULES_LIFE_MIN_NS (10 * NS_PER_SECOND)
#define MAPPINGS_LIFE_MIN_NS NS_PER_SECOND

/* Teaching a block costs about as much as handing on this many stacks. */
enum { UNHURRIED_MISSES = 8, MISSED_BLOCKS_MAX = 1 << 14 };

struct lesson {
    struct driver_key key;
    uint64_t given_ns; /* by the clock, and not as of an event */
    uint64_t stale_ns; /* when a probation ends */
};

struct lessons {
    driver *pupil;
    tracker *source;
    struct record_clock clock;
    arena *tables;
    uint64_t rules_ns, mappings_ns; /* when each was last evicted */
    bool is_unhurried;
    idmap misses;      /* image and block -> how many */
    GHashTable *given; /* pid -> lesson */
    uint32_t serial;
};

lessons *lessons_new(driver *pupil, tracker *source, struct record_clock clock, bool is_unhurried)
{
    lessons self = {pupil,
                    source,
                    clock,
                    arena_new(driver_arena(pupil)),
                    .is_unhurried = is_unhurried,
                    .given = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&self, sizeof self);
}

void lessons_free(lessons *self)
{
    if (self == NULL)
        return;
    arena_free(self->tables);
    idmap_clear(&self->misses);
    g_hash_table_unref(self->given);
    g_free(self);
}

static void start_afresh(lessons *self, uint64_t time_ns)
{
    arena_empty(self->tables);
    g_hash_table_remove_all(self->given);
    idmap_clear(&self->misses);
    self->rules_ns = self->mappings_ns = time_ns;
}

/* The mappings of processes that are gone stay in the arena, until it has room for no more. */
static bool add_mappings(lessons *self, const GArray *mappings, struct driver_process *entry)
{
    if (arena_add_mappings(self->tables, mappings, entry))
        return true;
    if (arena_is_full(self->tables) || entry->taught_ns < self->mappings_ns + MAPPINGS_LIFE_MIN_NS)
        return false;
    arena_empty_mappings(self->tables);
    g_hash_table_remove_all(self->given);
    self->mappings_ns = entry->taught_ns;
    return arena_add_mappings(self->tables, mappings, entry);
}

static bool is_worth_teaching(lessons *self, const struct code_image *image, uint64_t file_offset)
{
    if (!self->is_unhurried)
        return true;
    if (self->misses.used > MISSED_BLOCKS_MAX)
        idmap_clear(&self->misses);
    return ++*idmap_slot(&self->misses, GPOINTER_TO_SIZE(image),
                         (uint32_t)(file_offset >> DRIVER_BLOCK_BITS)) > UNHURRIED_MISSES;
}

/* A vDSO in the gap between the loader's segments only seems to have replaced something. */
static bool is_on_probation(const struct mapping *mapping, uint64_t time_ns)
{
    return mapping->is_replacement && mapping->image != NULL &&
           mapping->image->kind != IMAGE_VDSO && time_ns < mapping->since_ns + PROBATION_NS;
}

static void teach_process(lessons *self, const struct process *process,
                          const struct driver_key *key, uint64_t time_ns)
{
    struct lesson lesson = {*key, .stale_ns = UINT64_MAX};
    g_autoptr(GArray) settled = ARRAY_NEW(struct mapping);
    size_t count;
    const struct mapping *all = address_space_list(process->space, &count);
    for (size_t i = 0; i < MIN(count, DRIVER_PROCESS_MAPPINGS); i++) {
        if (is_on_probation(&all[i], time_ns))
            lesson.stale_ns = MIN(lesson.stale_ns, all[i].since_ns + PROBATION_NS);
        else
            g_array_append_val(settled, all[i]);
    }

    struct driver_process entry = {.taught_ns = time_ns, .serial = ++self->serial};
    if (!add_mappings(self, settled, &entry))
        return;
    driver_set_process(self->pupil, key, &entry);
    lesson.given_ns = record_clock_now(self->clock);
    g_hash_table_insert(self->given, GUINT_TO_POINTER(process->pid),
                        g_memdup2(&lesson, sizeof lesson));
}

static void answer_miss(lessons *self, const struct task_event *event)
{
    const struct process *process = tracker_process(self->source, event->pid);
    if (arena_is_full(self->tables) && event->time_ns >= self->rules_ns + RULES_LIFE_MIN_NS)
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
    if (mapping == NULL || mapping->image == NULL)
        return;
    uint64_t file_offset = miss->runtime_address - mapping->start + mapping->file_offset;
    if (is_worth_teaching(self, mapping->image, file_offset))
        (miss->knew_process ? arena_add_address : arena_add_block)(self->tables, mapping->image,
                                                                   file_offset);
}

static void teach_stack(lessons *self)
{
    struct built_stack stack = tracker_last_stack(self->source);
    for (const struct code_frame *frame = stack.frames; frame < stack.frames + stack.count;
         frame++) {
        uint64_t file_offset = frame->file_offset - frame->is_return;
        if (frame->image->unwind_table != NULL &&
            is_worth_teaching(self, frame->image, file_offset))
            arena_add_block(self->tables, frame->image, file_offset);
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
