#include "heap/live_blocks.h"

#include "base/array.h"

#include <unistd.h>

/* No allocation is larger than the address space, or stands for more than two windows. */
#define SIZE_MAX_BELIEVED (UINT64_C(1) << 48)
#define WINDOWS_MAX (UINT64_C(1) << 31)

enum { PARTS_MAX = 1 << 18, MOVES_MAX = 1024 };

struct block {
    uint64_t address, number;
};

/* It is shared by the parts that are left of it. */
struct mapping_total {
    uint64_t number, count;
    uint64_t size; /* of those parts, in whole pages */
};

struct mapping_part {
    uint64_t start, end;
    struct mapping_total *total;
};

struct live_blocks {
    uint32_t pid;
    struct live_blocks_output *output;
    GHashTable *blocks; /* a set of block, by address */
    GTree *parts;       /* of mapping_part, by start; each is its own key */
    GHashTable *moves;  /* tid -> the `count` of the mapping that it is moving */
};

static int compare_parts(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const struct mapping_part *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static void free_part(void *data)
{
    struct mapping_part *part = data;
    g_rc_box_release(part->total);
    g_free(part);
}

live_blocks *live_blocks_new(uint32_t pid, struct live_blocks_output *output)
{
    live_blocks *self = g_new(live_blocks, 1);
    *self = (live_blocks){
        .pid = pid,
        .output = output,
        .blocks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .parts = g_tree_new_full(compare_parts, NULL, free_part, NULL),
        .moves = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return self;
}

void live_blocks_free(live_blocks *self)
{
    g_hash_table_unref(self->blocks);
    g_tree_unref(self->parts);
    g_hash_table_unref(self->moves);
    g_free(self);
}

static void pass_release(const live_blocks *self, struct session_release release)
{
    struct task_event event = {
        .type = TASK_RELEASE, .pid = self->pid, .time_ns = release.time_ns, .release = release};
    self->output->handle(self->output->context, &event);
}

/* Blocks. */

static void release_block(live_blocks *self, uint64_t address, enum session_release_kind kind,
                          uint64_t time_ns)
{
    const struct block *block = g_hash_table_lookup(self->blocks, &address);
    if (block == NULL)
        return;
    pass_release(
        self, (struct session_release){.block = block->number, .kind = kind, .time_ns = time_ns});
    g_hash_table_remove(self->blocks, &address);
}

static bool add_block(live_blocks *self, uint64_t address, uint64_t number)
{
    if (g_hash_table_size(self->blocks) >= HEAP_TRACKED_MAX)
        return false;
    struct block block = {.address = address, .number = number};
    g_hash_table_add(self->blocks, g_memdup2(&block, sizeof block));
    return true;
}

/* Mappings. */

static uint64_t end_of_pages(uint64_t address, uint64_t size)
{
    uint64_t page_size = (uint64_t)getpagesize();
    uint64_t whole = (MIN(size, SIZE_MAX_BELIEVED) + page_size - 1) / page_size * page_size;
    return address + MIN(whole, UINT64_MAX - address);
}

static void add_part(live_blocks *self, uint64_t start, uint64_t end, struct mapping_total *total)
{
    if (start >= end)
        return;
    struct mapping_part part = {.start = start, .end = end, .total = g_rc_box_acquire(total)};
    struct mapping_part *kept = g_memdup2(&part, sizeof part);
    g_tree_insert(self->parts, kept, kept);
    total->size += end - start;
}

/* Returns the last part that has any of the range, or NULL. */
static struct mapping_part *find_part(const live_blocks *self, uint64_t start, uint64_t end)
{
    GTreeNode *after = g_tree_lower_bound(self->parts, &(struct mapping_part){.start = end});
    GTreeNode *node = after != NULL ? g_tree_node_previous(after) : g_tree_node_last(self->parts);
    struct mapping_part *part = node != NULL ? g_tree_node_key(node) : NULL;
    return part != NULL && part->end > start && start < end ? part : NULL;
}

static void release_range(live_blocks *self, uint64_t start, uint64_t end,
                          enum session_release_kind kind, uint64_t time_ns)
{
    for (struct mapping_part *found; (found = find_part(self, start, end)) != NULL;) {
        struct mapping_part part = *found;
        struct mapping_total *total = g_rc_box_acquire(part.total);
        g_tree_remove(self->parts, &part);
        total->size -= part.end - part.start;
        add_part(self, part.start, start, total);
        add_part(self, end, part.end, total);

        /* Any other kind of release is of the whole mapping, and is told once. */
        if (kind == RELEASE_FREED || total->size == 0)
            pass_release(self, (struct session_release){.block = total->number,
                                                        .kind = kind,
                                                        .remaining = total->size,
                                                        .time_ns = time_ns});
        g_rc_box_release(total);
    }
}

static bool add_mapping(live_blocks *self, const struct heap_allocation *record,
                        const struct session_allocation *allocation)
{
    struct mapping_total *total = g_rc_box_new(struct mapping_total);
    *total = (struct mapping_total){.number = allocation->block, .count = allocation->count};
    add_part(self, record->address, end_of_pages(record->address, record->size), total);
    bool is_added = total->size > 0;
    g_rc_box_release(total);
    return is_added;
}

static void take_unmap(live_blocks *self, const struct heap_release *record)
{
    uint64_t end = end_of_pages(record->address, record->size);
    const struct mapping_part *moved =
        record->record.type == HEAP_MOVE ? find_part(self, record->address, end) : NULL;
    if (g_hash_table_size(self->moves) >= MOVES_MAX)
        g_hash_table_remove_all(self->moves);
    if (moved != NULL)
        g_hash_table_insert(self->moves, GUINT_TO_POINTER(record->tid),
                            g_memdup2(&moved->total->count, sizeof moved->total->count));
    else if (record->record.type == HEAP_MOVE)
        g_hash_table_remove(self->moves, GUINT_TO_POINTER(record->tid));
    release_range(self, record->address, end, RELEASE_FREED, record->record.time_ns);
}

/* Allocations. */

/* Returns the `count` of a session's allocation, or 0 if this is no sample. */
static uint64_t take_count(live_blocks *self, const struct heap_allocation *record)
{
    if (record->size > SIZE_MAX_BELIEVED)
        return 0;
    if (record->record.type == HEAP_REMAPPING) {
        const uint64_t *moved = g_hash_table_lookup(self->moves, GUINT_TO_POINTER(record->tid));
        uint64_t count = moved != NULL ? *moved : 0;
        g_hash_table_remove(self->moves, GUINT_TO_POINTER(record->tid));
        return count;
    }
    uint64_t cost = record->size + HEAP_BLOCK_OVERHEAD;
    if (record->weight > MAX(cost, WINDOWS_MAX))
        return 0;
    return (record->weight * SESSION_ONE_BLOCK + cost / 2) / cost;
}

static struct task_sample describe_stack(const struct heap_allocation *record)
{
    static const enum capture captures[] = {[HEAP_NOT_CAPTURED] = CAPTURE_MISSED,
                                            [HEAP_CAPTURED] = CAPTURE_EXACT,
                                            [HEAP_CAPTURE_FAILED] = CAPTURE_FAILED};
    struct task_sample sample = {
        .state = STATE_RUNNING,
        .mode = MODE_USER,
        .runtime_address = record->caller - 1,
        .stack_limit = MAX(record->stack_limit, 1),
        .notes.capture = CAPTURE_MISSED,
    };
#if HEAP_REGISTER_MASK != 0
    const struct runtime_note *notes = (const struct runtime_note *)(record + 1);
    sample.runtime_address = 0;
    sample.starts_in_agent = true;
    sample.registers = record->registers;
    sample.register_mask = HEAP_REGISTER_MASK;
    sample.word_size = sizeof(uint64_t);
    sample.stack = (const uint8_t *)(notes + record->note_count);
    sample.stack_size = record->stack_size;
    sample.notes = (struct task_notes){
        .list = notes,
        .count = record->note_count,
        .capture = captures[MIN(record->capture, HEAP_CAPTURE_FAILED)],
    };
#else
    (void)captures;
#endif
    return sample;
}

static void take_allocation(live_blocks *self, const struct heap_allocation *record)
{
    uint64_t time_ns = record->record.time_ns, count = take_count(self, record);
    if (count == 0)
        return;

    /* What still seems to be at that address was released in some way that was not seen. */
    bool is_mapping = record->record.type >= HEAP_MAPPING;
    if (is_mapping)
        release_range(self, record->address, end_of_pages(record->address, record->size),
                      RELEASE_FREED, time_ns);
    else
        release_block(self, record->address, RELEASE_UNKNOWN, time_ns);

    struct task_sample stack = describe_stack(record);
    struct session_allocation allocation = {
        .event = self->output->event_number,
        .block = ++self->output->block_count,
        .size = record->size,
        .count = count,
        .spread_ns = record->spread_ns,
        .stratum = record->stratum,
    };
    struct task_event event = {
        .type = TASK_ALLOCATION,
        .pid = self->pid,
        .tid = record->tid,
        .time_ns = time_ns,
        .allocated = {.block = allocation, .stack = &stack},
    };
    self->output->handle(self->output->context, &event);

    bool is_tracked = is_mapping ? add_mapping(self, record, &allocation)
                                 : record->record.type == HEAP_BLOCK &&
                                       add_block(self, record->address, allocation.block);
    if (!is_tracked)
        pass_release(self, (struct session_release){.block = allocation.block,
                                                    .kind = RELEASE_UNKNOWN,
                                                    .time_ns = time_ns});
}

void live_blocks_take(live_blocks *self, const struct heap_record *record)
{
    const struct heap_release *release = (const struct heap_release *)record;
    if (record->type < HEAP_FREE)
        take_allocation(self, (const struct heap_allocation *)record);
    else if (record->type == HEAP_FREE)
        release_block(self, release->address, RELEASE_FREED, record->time_ns);
    else
        take_unmap(self, release);

    if (g_tree_nnodes(self->parts) > PARTS_MAX)
        live_blocks_release_mappings(self, RELEASE_UNKNOWN, record->time_ns);
}

void live_blocks_release_mappings(live_blocks *self, enum session_release_kind kind,
                                  uint64_t time_ns)
{
    release_range(self, 0, UINT64_MAX, kind, time_ns);
}

void live_blocks_release_all(live_blocks *self, enum session_release_kind kind, uint64_t time_ns)
{
    GHashTableIter blocks;
    g_hash_table_iter_init(&blocks, self->blocks);
    for (void *key; g_hash_table_iter_next(&blocks, &key, NULL);) {
        const struct block *block = key;
        pass_release(self, (struct session_release){
                               .block = block->number, .kind = kind, .time_ns = time_ns});
    }
    g_hash_table_remove_all(self->blocks);
    live_blocks_release_mappings(self, kind, time_ns);
}
