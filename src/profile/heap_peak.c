#include "profile/heap_peak.h"

#include "base/timespan.h"

/* A change is applied this long after it was made, when it is known whether its block was freed
 * soon. No block is taken to be spread over more. */
#define DELAY_NS NS_PER_SECOND

struct heap_peak_entry {
    struct heap_block block;
    uint64_t added_ns;
    uint64_t order; /* in which it was applied, from 1; 0 until then */
    GList link;     /* in `live` or `since_peak`, from then on */
};

struct change {
    heap_peak_entry *entry;
    uint64_t time_ns;
    bool is_removal;
};

struct heap_peak {
    struct heap_summary *summary;
    GQueue changes; /* that are yet to be applied, the oldest first */
    uint64_t latest_ns;

    /* As of the changes that have been applied: */
    GQueue live;
    GQueue since_peak; /* entries that were live at the peak, and have been removed since */
    uint64_t bytes, applied;
    uint64_t peak_bytes, peak_order;
};

heap_peak *heap_peak_new(struct heap_summary *summary)
{
    heap_peak *self = g_new(heap_peak, 1);
    *self = (heap_peak){.summary = summary};
    return self;
}

static void free_entries(GQueue *entries)
{
    for (GList *link; (link = g_queue_pop_head_link(entries)) != NULL;)
        g_free(link->data);
}

static void apply_addition(heap_peak *self, heap_peak_entry *entry, uint64_t time_ns)
{
    entry->order = ++self->applied;
    g_queue_push_tail_link(&self->live, &entry->link);
    self->bytes += heap_block_bytes(&entry->block);
    if (self->bytes <= self->peak_bytes)
        return;
    self->peak_bytes = self->bytes;
    self->peak_order = entry->order;
    self->summary->peak_ns = time_ns;
    free_entries(&self->since_peak);
}

static void apply_removal(heap_peak *self, heap_peak_entry *entry)
{
    g_queue_unlink(&self->live, &entry->link);
    self->bytes -= heap_block_bytes(&entry->block);
    if (entry->order <= self->peak_order)
        g_queue_push_tail_link(&self->since_peak, &entry->link);
    else
        g_free(entry);
}

static void apply_oldest(heap_peak *self)
{
    g_autofree struct change *change = g_queue_pop_head(&self->changes);
    if (change->is_removal)
        apply_removal(self, change->entry);
    else
        apply_addition(self, change->entry, change->time_ns);
    heap_curve_set(&self->summary->curve, change->time_ns, self->bytes);
}

static void add_change(heap_peak *self, struct change change)
{
    change.time_ns = self->latest_ns = MAX(self->latest_ns, change.time_ns);
    g_queue_push_tail(&self->changes, g_memdup2(&change, sizeof change));
    while (change.time_ns - ((struct change *)self->changes.head->data)->time_ns > DELAY_NS)
        apply_oldest(self);
}

heap_peak_entry *heap_peak_add(heap_peak *self, const struct heap_block *block, uint64_t time_ns)
{
    heap_peak_entry *entry = g_new(heap_peak_entry, 1);
    *entry = (heap_peak_entry){.block = *block, .added_ns = time_ns, .link.data = entry};
    add_change(self, (struct change){.entry = entry, .time_ns = time_ns});
    return entry;
}

void heap_peak_remove(heap_peak *self, heap_peak_entry *entry, uint64_t time_ns, bool was_freed)
{
    struct heap_block *block = &entry->block;
    uint64_t life_ns = excess_of(time_ns, entry->added_ns);
    uint64_t spread_ns = MIN(block->spread_ns, DELAY_NS);
    if (was_freed && entry->order == 0 && life_ns < spread_ns) {
        double together = (double)block->count * (double)life_ns / (double)spread_ns;
        block->count = MIN(block->count, MAX((uint64_t)together, SESSION_ONE_BLOCK));
    }
    add_change(self, (struct change){.entry = entry, .time_ns = time_ns, .is_removal = true});
}

static void count_entries(const heap_peak *self, const GQueue *entries, heap_block_counter count,
                          void *context)
{
    for (const GList *link = entries->head; link != NULL; link = link->next) {
        const heap_peak_entry *entry = link->data;
        if (entry->order <= self->peak_order)
            count(context, HEAP_ROLE_PEAK, &entry->block);
    }
}

void heap_peak_finish(heap_peak *self, heap_block_counter count, void *context)
{
    while (self->changes.length > 0)
        apply_oldest(self);
    count_entries(self, &self->live, count, context);
    count_entries(self, &self->since_peak, count, context);
    free_entries(&self->live);
    free_entries(&self->since_peak);
    g_free(self);
}
