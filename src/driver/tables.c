#include "driver/tables.h"

#include "base/array.h"
#include "base/idmap.h"
#include "base/timespan.h"
#include "driver/arena.h"
#include "resolve/language_frames.h"

/* The driver hears of a change late. Where one library has just replaced another, a third may soon
 * follow. So for this long the driver is not given that range, and stacks through it are unwound
 * from the kernel's copy. A file that is slow to open is left out too. */
#define LEFT_TO_COPY_NS NS_PER_SECOND

/* The least time between two evictions. If the rules or mappings of all that runs do not fit, some
 * stacks are left to the copy, and the tables are not filled over and over. */
#define RULES_LIFE_MIN_NS (10 * NS_PER_SECOND)
#define MAPPINGS_LIFE_MIN_NS NS_PER_SECOND

/* The rules of a block cost about as much as handing on this many stacks. */
enum { UNHURRIED_MISSES = 8, MISSED_BLOCKS_MAX = 1 << 14 };

/* A process that the driver has missed. */
struct process_entry {
    /* The generation changes with the process's mappings. A miss of an earlier generation has a
     * snapshot that is out of date. */
    uint32_t generation;

    bool is_given; /* the driver has the mappings; and if so: */
    struct driver_key key;
    uint64_t process_serial, epoch;
    uint64_t given_ns; /* by the clock, and not as of an event */
    uint64_t stale_ns; /* when a mapping that was left out should be given */

    /* If it has a runtime that crosses generated code; otherwise both are NULL. */
    runtime_process *language;
    GArray *mappings; /* of arena_mapping, as given; their images may be gone */
};

static void free_entry(void *data)
{
    struct process_entry *entry = data;
    runtime_process_unref(entry->language);
    g_clear_pointer(&entry->mappings, g_array_unref);
    g_free(entry);
}

struct driver_tables {
    driver *target;
    uint64_t clock_offset_ns;
    bool is_unhurried;

    GMutex lock; /* for the rest. It is never held while rules are compiled or files are awaited. */
    arena *arena;
    uint64_t rules_ns, mappings_ns; /* when each was last evicted */
    idmap misses;                   /* image id and block -> how many */
    GHashTable *processes;          /* pid -> process_entry */
    uint32_t generations, serial;
};

driver_tables *driver_tables_new(driver *target, uint64_t clock_offset_ns, bool is_unhurried)
{
    driver_tables *self = g_new(driver_tables, 1);
    *self = (driver_tables){
        .target = target,
        .clock_offset_ns = clock_offset_ns,
        .is_unhurried = is_unhurried,
        .arena = arena_new(driver_arena(target)),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, free_entry),
    };
    driver_arena(target)->may_hurry = !is_unhurried;
    return self;
}

void driver_tables_free(driver_tables *self)
{
    if (self == NULL)
        return;
    arena_free(self->arena);
    idmap_clear(&self->misses);
    g_hash_table_unref(self->processes);
    g_mutex_clear(&self->lock);
    g_free(self);
}

static struct process_entry *entry_of(const driver_tables *self, uint32_t pid)
{
    return g_hash_table_lookup(self->processes, GUINT_TO_POINTER(pid));
}

static void evict_all(driver_tables *self, uint64_t time_ns)
{
    arena_empty(self->arena);
    idmap_clear(&self->misses);
    self->rules_ns = time_ns;
    self->mappings_ns = time_ns;
}

/* On the sequencer's thread. */

static void forget_process(driver_tables *self, uint32_t pid)
{
    const struct process_entry *entry = entry_of(self, pid);
    if (entry != NULL && entry->is_given)
        driver_set_process(self->target, &entry->key, NULL);
    g_hash_table_remove(self->processes, GUINT_TO_POINTER(pid));
}

static uint32_t generation_of(driver_tables *self, uint32_t pid)
{
    struct process_entry *entry = entry_of(self, pid);
    if (entry == NULL) {
        self->generations++;
        entry = g_new(struct process_entry, 1);
        *entry = (struct process_entry){.generation = self->generations};
        g_hash_table_insert(self->processes, GUINT_TO_POINTER(pid), entry);
    }
    return entry->generation;
}

/* A JIT maps code, or changes its protection, many times a second. If its runtime crosses that
 * code, the driver needs to hear of it only where it takes the place of something else. */
static bool is_left_to_runtime(const driver_tables *self, const struct task_event *event)
{
    const struct process_entry *entry = entry_of(self, event->pid);
    if (event->type != TASK_MAP || entry == NULL || entry->language == NULL)
        return false;
    uint64_t start = event->mapping.runtime_address, end = start + event->mapping.size;
    g_autofree char *path = file_claim_path(event->text);
    if (!file_claim_is_anonymous(path) ||
        !runtime_attachment_owns(runtime_process_attachment(entry->language), start, false))
        return false;
    ARRAY_FOR_EACH (struct arena_mapping, given, entry->mappings) {
        if (given->start < end && given->end > start)
            return false;
    }
    return true;
}

void driver_tables_observe(driver_tables *self, struct task_event *event)
{
    enum task_event_type type = event->type;
    bool ends_mappings = type == TASK_MAP || type == TASK_FOUND || type == TASK_EXEC ||
                         (type == TASK_EXIT && event->pid == event->tid);
    if (!ends_mappings && type != TASK_MISS && type != TASK_SIDE_BAND_LOST)
        return;

    g_mutex_lock(&self->lock);
    if (ends_mappings) {
        if (!is_left_to_runtime(self, event))
            forget_process(self, event->pid);
    } else if (type == TASK_MISS) {
        event->miss.generation = generation_of(self, event->pid);
    } else {
        evict_all(self, event->time_ns);
        g_hash_table_remove_all(self->processes);
    }
    g_mutex_unlock(&self->lock);
}

/* Mappings, on a resolver's thread. */

static struct driver_key key_of(const struct task_miss *miss)
{
    return (struct driver_key){
        .start_time = miss->start_time, .tgid = miss->tgid, .exec_id = miss->exec_id};
}

/* With the lock. Returns the process's entry if the miss shows that it should be given its
 * mappings. Many misses may have queued up behind the one that was answered. */
static struct process_entry *entry_in_need(const driver_tables *self, uint32_t pid,
                                           const struct task_miss *miss, uint64_t time_ns)
{
    struct process_entry *entry = entry_of(self, pid);
    if (entry == NULL || entry->generation != miss->generation)
        return NULL;
    struct driver_key key = key_of(miss);
    bool has_them = entry->is_given && entry->epoch == driver_arena(self->target)->epoch &&
                    memcmp(&entry->key, &key, sizeof key) == 0 && time_ns < entry->stale_ns &&
                    (miss->knew_process || time_ns <= entry->given_ns);
    return has_them ? NULL : entry;
}

/* A vDSO in the gap between the dynamic linker's segments only seems to have replaced something. */
static bool has_just_replaced(const struct mapping *mapping, const struct code_image *image,
                              uint64_t time_ns)
{
    return mapping->is_replacement && image != NULL && image->kind != IMAGE_VDSO &&
           time_ns < mapping->since_ns + LEFT_TO_COPY_NS;
}

/* Returns a GArray of arena_mapping. Lowers `stale_ns` for each that it leaves out. The generated
 * code that `attachment` owns needs none. */
static GArray *list_mappings(const address_space *space,
                             const struct runtime_attachment *attachment, uint64_t time_ns,
                             uint64_t *stale_ns)
{
    GArray *listed = ARRAY_NEW(struct arena_mapping);
    for (const struct mapping *mapping = address_space_next(space, 0);
         mapping != NULL && listed->len < DRIVER_PROCESS_MAPPINGS;
         mapping = address_space_next(space, mapping->end)) {
        struct arena_mapping entry = {
            .start = mapping->start, .end = mapping->end, .is_left_out = true};
        struct mapped_code code;
        if (!mapped_file_await_opening(mapping->file, PATIENCE_BRIEF, &code)) {
            *stale_ns = MIN(*stale_ns, time_ns + LEFT_TO_COPY_NS / 10);
        } else if (has_just_replaced(mapping, code.image, time_ns)) {
            *stale_ns = MIN(*stale_ns, mapping->since_ns + LEFT_TO_COPY_NS);
        } else if (!language_frames_is_in_file(attachment, code, mapping->start) &&
                   runtime_attachment_owns(attachment, mapping->start, false)) {
            continue;
        } else {
            entry.file_offset = mapping->start - code.base;
            entry.image = code.image;
            entry.is_left_out = false;
        }
        g_array_append_val(listed, entry);
    }
    return listed;
}

/* The mappings of processes that are gone stay in the arena, until it has room for no more. */
static bool add_mappings(driver_tables *self, const GArray *mappings, struct driver_process *added)
{
    if (arena_add_mappings(self->arena, mappings, added))
        return true;
    if (arena_is_full(self->arena) || added->as_of_ns < self->mappings_ns + MAPPINGS_LIFE_MIN_NS)
        return false;
    arena_empty_mappings(self->arena);
    self->mappings_ns = added->as_of_ns;
    return arena_add_mappings(self->arena, mappings, added);
}

static void give_mappings(driver_tables *self, const struct process_state *process,
                          const struct task_miss *miss, uint64_t time_ns)
{
    /* The frames on the heap can be had at once, while the mappings may have to wait for files. */
    const struct runtime_attachment *attachment = runtime_process_attachment(process->language);
    struct driver_key key = key_of(miss);
    if (attachment != NULL)
        driver_set_runtime(self->target, &key, &attachment->layout);

    uint64_t stale_ns = UINT64_MAX;
    g_autoptr(GArray) mappings = list_mappings(process->space, attachment, time_ns, &stale_ns);

    /* A look at a waiting thread is passed on after the events that came during it. So the mappings
     * can be newer than its miss. */
    uint64_t as_of_ns = MAX(time_ns, address_space_latest_ns(process->space));

    g_mutex_lock(&self->lock);
    struct process_entry *entry = entry_in_need(self, process->pid, miss, time_ns);
    self->serial++;
    struct driver_process added = {.as_of_ns = as_of_ns, .serial = self->serial};
    bool is_out_of_date = attachment != runtime_process_attachment(process->language);
    if (entry != NULL && !is_out_of_date && add_mappings(self, mappings, &added)) {
        entry->is_given = true;
        entry->key = key;
        entry->process_serial = process->serial;
        entry->epoch = added.epoch;
        entry->stale_ns = stale_ns;
        g_clear_pointer(&entry->language, runtime_process_unref);
        g_clear_pointer(&entry->mappings, g_array_unref);
        if (attachment != NULL && attachment->runtime->reader->owns != NULL) {
            entry->language = runtime_process_ref(process->language);
            entry->mappings = g_array_ref(mappings);
        }
        driver_set_process(self->target, &entry->key, &added);
        entry->given_ns = clock_now_ns(CLOCK_MONOTONIC) - self->clock_offset_ns;
    }
    g_mutex_unlock(&self->lock);
}

/* Rules, on a resolver's thread. */

/* With the lock. */
static bool is_worth_rules(driver_tables *self, const struct code_image *image,
                           uint64_t file_offset)
{
    if (!self->is_unhurried)
        return true;
    if (self->misses.used > MISSED_BLOCKS_MAX)
        idmap_clear(&self->misses);
    uint32_t *count =
        idmap_slot(&self->misses, image->id, (uint32_t)(file_offset >> DRIVER_BLOCK_BITS));
    (*count)++;
    return *count > UNHURRIED_MISSES;
}

/* With the lock, which it gives up meanwhile. */
static void give_block(driver_tables *self, code_cache *cache, const struct code_image *image,
                       uint64_t file_offset)
{
    g_mutex_unlock(&self->lock);
    g_autoptr(GArray) rows =
        block_rules_compile(image, code_cache_table(cache, image), file_offset);
    g_mutex_lock(&self->lock);
    if (rows != NULL)
        arena_add_block(self->arena, image, file_offset, rows);
}

/* With the lock, which it gives up meanwhile. */
static void give_patch(driver_tables *self, code_cache *cache, const struct code_image *image,
                       uint64_t file_offset)
{
    struct block_patch patch;
    g_mutex_unlock(&self->lock);
    bool is_known = block_rules_patch(image, code_cache_table(cache, image), file_offset, &patch);
    g_mutex_lock(&self->lock);
    if (is_known)
        arena_patch(self->arena, image, file_offset, &patch);
}

/* Only a driver that knew the process has looked for a rule at that very address. */
static void give_rule(driver_tables *self, code_cache *cache, const address_space *space,
                      const struct task_miss *miss)
{
    const struct mapping *mapping = address_space_find(space, miss->runtime_address);
    struct mapped_code code;
    if (mapping == NULL || !mapped_file_await_opening(mapping->file, PATIENCE_BRIEF, &code))
        return;
    uint64_t file_offset = miss->runtime_address - code.base;

    g_mutex_lock(&self->lock);
    if (arena_rule_at(self->arena, code.image, file_offset) == DRIVER_NO_RULE_YET &&
        is_worth_rules(self, code.image, file_offset)) {
        if (arena_lacks_block(self->arena, code.image, file_offset))
            give_block(self, cache, code.image, file_offset);
        if (miss->knew_process && !code_cache_is_incomplete(cache) &&
            arena_rule_at(self->arena, code.image, file_offset) == DRIVER_NO_RULE_YET)
            give_patch(self, cache, code.image, file_offset);
    }
    g_mutex_unlock(&self->lock);
}

static void answer_miss(void *context, code_cache *cache, const struct process_state *process,
                        const struct task_miss *miss, uint64_t time_ns)
{
    driver_tables *self = context;
    g_mutex_lock(&self->lock);
    if (arena_is_full(self->arena) && time_ns >= self->rules_ns + RULES_LIFE_MIN_NS)
        evict_all(self, time_ns);
    bool needs_mappings = entry_in_need(self, process->pid, miss, time_ns) != NULL;
    g_mutex_unlock(&self->lock);

    if (needs_mappings)
        give_mappings(self, process, miss, time_ns);
    give_rule(self, cache, process->space, miss);
}

static void give_rules_of_stack(void *context, code_cache *cache, const struct code_frame *frames,
                                size_t count)
{
    driver_tables *self = context;
    g_mutex_lock(&self->lock);
    for (size_t i = 0; i < count && !code_cache_is_incomplete(cache); i++) {
        if (frames[i].place != FRAME_IN_IMAGE)
            continue;
        uint64_t file_offset = code_frame_blamed_offset(&frames[i]);
        if (arena_lacks_block(self->arena, frames[i].image, file_offset) &&
            is_worth_rules(self, frames[i].image, file_offset))
            give_block(self, cache, frames[i].image, file_offset);
    }
    g_mutex_unlock(&self->lock);
}

/* A driver that has the process's mappings would never miss the process again, and so would never
 * be told of its runtime. */
static void tell_of_runtime(void *context, const struct process_state *process)
{
    driver_tables *self = context;
    g_mutex_lock(&self->lock);
    struct process_entry *entry = entry_of(self, process->pid);
    if (entry != NULL && entry->is_given && entry->process_serial == process->serial) {
        driver_set_runtime(self->target, &entry->key,
                           &runtime_process_attachment(process->language)->layout);
        forget_process(self, process->pid);
    }
    g_mutex_unlock(&self->lock);
}

struct miss_listener driver_tables_listener(driver_tables *self)
{
    return (struct miss_listener){.missed = answer_miss,
                                  .unwound = give_rules_of_stack,
                                  .attached = tell_of_runtime,
                                  .context = self};
}
