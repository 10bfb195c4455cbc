#include "profile/heap_builder.h"

#include "profile/heap_replay.h"
#include "profile/intervals.h"

struct heap_builder {
    const struct profile *profile;
    struct profile_recording *recording;
    tally_table *tallies;
    const struct profile_event *events[SESSION_HEAP_ROLES];

    /* Once there has been an allocation: */
    heap_replay *replay;
    struct heap_block first_block;
    uint32_t last_serial; /* of the block that was counted last; or PROFILE_NO_ID */
};

heap_builder *heap_builder_new(const struct profile *profile, struct profile_recording *recording,
                               tally_table *tallies)
{
    heap_builder *self = g_new(heap_builder, 1);
    *self = (heap_builder){.profile = profile, .recording = recording, .tallies = tallies};
    return self;
}

void heap_builder_add_event(heap_builder *self, const struct profile_event *event)
{
    if (profile_event_is_heap(event))
        self->events[event->recorded.heap_role] = event;
}

/* This is the heap_counter of the replay. */
static void count_block(void *data, enum session_heap_role role, const struct heap_block *block,
                        struct profile_amount amount)
{
    heap_builder *self = data;
    self->last_serial = PROFILE_NO_ID;
    if (self->events[role] == NULL)
        return;

    struct profile_context context = {
        .event = self->events[role], .thread = block->thread, .cpu = PROFILE_NO_ID};
    if (self->profile->intervals != NULL)
        context.interval = profile_interval_of(self->profile, self->recording, block->time_ns);
    struct profile_moment moment = {.time_ns = block->time_ns, .amount = amount};
    self->last_serial = tally_table_add(self->tallies, context, block->stack, 0, moment);
}

uint32_t heap_builder_allocate(heap_builder *self, const struct session_allocation *record,
                               const struct profile_thread *thread, uint32_t stack)
{
    struct heap_block block = {
        .number = record->block,
        .thread = thread,
        .stack = stack,
        .stratum = (uint32_t)record->stratum,
        .size = record->size,
        .count = MIN(record->count, UINT64_C(1) << 52),
        .spread_ns = record->spread_ns,
        .time_ns = record->time_ns,
    };
    if (self->replay == NULL) {
        struct heap_counter counter = {.count = count_block, .context = self};
        self->replay = heap_replay_new(&self->recording->heap, counter);
        self->first_block = block;
    }
    heap_replay_allocate(self->replay, block);
    return self->last_serial;
}

void heap_builder_release(heap_builder *self, const struct session_release *record)
{
    if (self->replay != NULL)
        heap_replay_release(self->replay, record);
}

void heap_builder_finish(heap_builder *self)
{
    if (self->replay != NULL) {
        heap_replay_finish(self->replay, profile_recording_ends_while_running(self->recording));

        /* That nothing is live is an answer, so the event gets a tally even then. */
        count_block(self, HEAP_ROLE_LIVE, &self->first_block, (struct profile_amount){0});
    }
    g_free(self);
}
