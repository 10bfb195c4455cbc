#include "profile/heap_replay.h"

#include "profile/heap_peak.h"

struct live_block {
    uint64_t number;
    struct heap_block block;
    heap_peak_entry *entry;
    GList link;
};

struct heap_replay {
    struct heap_summary *summary;
    heap_block_counter count;
    void *context;
    GHashTable *by_number; /* a set of live_block */
    GQueue in_order;       /* the same */
    heap_peak *peak;
};

heap_replay *heap_replay_new(struct heap_summary *summary, heap_block_counter count, void *context)
{
    heap_replay *self = g_new(heap_replay, 1);
    *self = (heap_replay){
        .summary = summary,
        .count = count,
        .context = context,
        .by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .peak = heap_peak_new(summary),
    };
    return self;
}

void heap_replay_allocate(heap_replay *self, uint64_t number, const struct heap_block *block)
{
    heap_replay_release(self, &(struct session_release){
                                  .block = number,
                                  .kind = RELEASE_UNKNOWN,
                                  .time_ns = block->time_ns,
                              });
    struct live_block *live = g_new(struct live_block, 1);
    *live = (struct live_block){
        .number = number,
        .block = *block,
        .entry = heap_peak_add(self->peak, block, block->time_ns),
        .link.data = live,
    };
    g_hash_table_add(self->by_number, live);
    g_queue_push_tail_link(&self->in_order, &live->link);
}

void heap_replay_release(heap_replay *self, const struct session_release *release)
{
    struct live_block *live = g_hash_table_lookup(self->by_number, &release->block);
    if (live == NULL)
        return;
    heap_peak_remove(self->peak, live->entry, release->time_ns, release->kind != RELEASE_LEFT);
    if (release->kind == RELEASE_FREED && release->remaining > 0) {
        live->block.size = MIN(live->block.size, release->remaining);
        live->entry = heap_peak_add(self->peak, &live->block, release->time_ns);
        return;
    }

    if (release->kind == RELEASE_LEFT)
        self->count(self->context, HEAP_ROLE_LIVE, &live->block);
    else if (release->kind != RELEASE_FREED)
        self->summary->unknown_bytes += heap_block_bytes(&live->block);
    g_queue_unlink(&self->in_order, &live->link);
    g_hash_table_remove(self->by_number, live);
}

void heap_replay_finish(heap_replay *self)
{
    for (const GList *link = self->in_order.head; link != NULL; link = link->next)
        self->count(self->context, HEAP_ROLE_LIVE, &((struct live_block *)link->data)->block);
    heap_peak_finish(self->peak, self->count, self->context);
    g_hash_table_unref(self->by_number);
    g_free(self);
}
