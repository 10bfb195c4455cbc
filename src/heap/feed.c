#include "heap/feed.h"

#include "base/array.h"
#include "base/cores.h"
#include "base/excess.h"
#include "base/file.h"
#include "base/timespan.h"
#include "heap/live_blocks.h"

/* All processes together may sample as often as two on each CPU would. What they owe past this much
 * is added to the debt of each. */
enum { SAMPLERS_PER_CPU = 2 };
#define SHARED_DEBT_FREE (2 * NS_PER_SECOND)

struct member {
    struct heap_process public;
    heap_feed *feed;
    live_blocks *blocks;
    uint64_t last_ns;  /* of its entries so far */
    bool has_own_pids; /* it is in another pid namespace */
    bool has_started;
    bool has_exited; /* by exit(), which it has told us */
};

enum entry_kind {
    ENTRY_START,
    ENTRY_RECORD,
    ENTRY_LOST_BYTES,
    ENTRY_LOST_UNMAPS,
    ENTRY_LOST_FREES,
    ENTRY_END,
};

struct entry {
    uint64_t time_ns;
    enum entry_kind kind;
    struct member *member;
    struct heap_record *record; /* of an ENTRY_RECORD */
    uint64_t bytes;             /* of an ENTRY_LOST_BYTES; 0 if they are not known */
};

struct heap_feed {
    struct heap_feed_options options;
    struct live_blocks_output output;
    GPtrArray *members; /* in order of arrival, until their end has been collected */
    GArray *entries;    /* of entry, by time */
    unsigned delivered; /* of those */
    struct member *delivering;
    size_t collected_size; /* of the records of this turn */

    /* A process's times are believed only within these: that of the turn before, and the latest. */
    uint64_t earliest_ns, latest_ns;

    uint64_t paid_off_ns; /* when the debt of all processes will be */
    unsigned sampler_count;
};

static void pass_on(void *context, struct task_event *event)
{
    const heap_feed *self = context;
    const struct heap_feed_consumer *consumer = &self->options.consumer;
    if (self->delivering->has_own_pids || event->tid == 0)
        event->tid = event->pid;
    consumer->take(consumer->context, &self->delivering->public, event);
}

heap_feed *heap_feed_new(const struct heap_feed_options *options)
{
    heap_feed *self = g_new(heap_feed, 1);
    *self = (heap_feed){
        .options = *options,
        .output = {.event_number = options->event_number, .handle = pass_on, .context = self},
        .members = g_ptr_array_new(),
        .entries = ARRAY_NEW(struct entry),
        .earliest_ns = clock_now_ns(CLOCK_MONOTONIC) - options->clock_offset_ns,
        .sampler_count = SAMPLERS_PER_CPU * cores_usable(),
    };
    return self;
}

static void free_member(struct member *member)
{
    heap_channel_free(member->public.channel);
    live_blocks_free(member->blocks);
    g_free(member);
}

void heap_feed_free(heap_feed *self)
{
    if (self == NULL)
        return;
    g_array_remove_range(self->entries, 0, self->delivered);
    ARRAY_FOR_EACH (struct entry, entry, self->entries) {
        g_free(entry->record);
        if (entry->kind == ENTRY_END)
            free_member(entry->member);
    }
    for (unsigned i = 0; i < self->members->len; i++)
        free_member(self->members->pdata[i]);
    g_ptr_array_unref(self->members);
    g_array_unref(self->entries);
    g_free(self);
}

/* Collecting. */

/* `time_ns` is on the process's clock. The entries of one process never go back in time. */
static void add_entry(struct member *member, struct entry entry, uint64_t time_ns)
{
    heap_feed *self = member->feed;
    time_ns = excess_of(time_ns, self->options.clock_offset_ns);
    if (time_ns > self->latest_ns)
        self->latest_ns = clock_now_ns(CLOCK_MONOTONIC) - self->options.clock_offset_ns;
    member->last_ns = MAX(member->last_ns, CLAMP(time_ns, self->earliest_ns, self->latest_ns));

    entry.member = member;
    entry.time_ns = member->last_ns;
    if (entry.record != NULL)
        entry.record->time_ns = entry.time_ns;
    g_array_append_val(self->entries, entry);
}

static void add_record(void *context, struct heap_record *record)
{
    struct member *member = context;
    heap_feed *self = member->feed;
    self->collected_size += record->record_size;
    if (record->type < HEAP_FREE) {
        const struct heap_allocation *allocation = (const struct heap_allocation *)record;
        self->paid_off_ns = MAX(self->paid_off_ns, self->earliest_ns) +
                            heap_debt_of(allocation->stack_size, 0) / self->sampler_count;
    }
    add_entry(member, (struct entry){.kind = ENTRY_RECORD, .record = record}, record->time_ns);
}

/* A process that has exited has no memory, even while it is a zombie. */
static bool has_memory(uint32_t pid)
{
    g_autofree char *sizes = file_read_text("/proc/%u/statm", pid);
    return sizes != NULL && sizes[0] != '0';
}

static void read_member(struct member *member, bool is_last)
{
    struct heap_process *process = &member->public;
    struct heap_reading reading =
        heap_channel_read(process->channel, is_last || process->is_gone, add_record, member);
    process->is_waiting = reading.is_waiting;
    process->asked = reading.asked;
    process->has_own_malloc = reading.has_own_malloc;
    member->has_exited = reading.exit_ns != 0;

    if (reading.lost_bytes > 0 || reading.is_damaged)
        add_entry(member, (struct entry){.kind = ENTRY_LOST_BYTES, .bytes = reading.lost_bytes}, 0);
    if (reading.has_lost_frees || reading.has_lost_unmaps)
        add_entry(
            member,
            (struct entry){.kind = reading.has_lost_frees ? ENTRY_LOST_FREES : ENTRY_LOST_UNMAPS},
            0);

    /* The end is put as early as it can have been, so that the memory of a process is never added
     * to that of one which began after it had gone. */
    if (process->is_gone)
        add_entry(member, (struct entry){.kind = ENTRY_END}, reading.exit_ns);
}

/* Reads the last of any earlier process with that ID. Returns when that ended, or 0. */
static uint64_t end_predecessor(heap_feed *self, const struct heap_arrival *arrival)
{
    for (unsigned i = 0; i < self->members->len; i++) {
        struct member *member = self->members->pdata[i];
        if (member->public.pid != arrival->pid)
            continue;
        member->public.is_gone = true;
        read_member(member, true);
        member->public.has_made_exec = !member->has_exited && arrival->hello.forked_from == 0;
        g_ptr_array_remove_index(self->members, i);
        return member->last_ns;
    }
    return 0;
}

static void admit(heap_feed *self, const struct heap_arrival *arrival)
{
    heap_channel *channel = heap_channel_new(arrival->fd);
    if (channel == NULL)
        return;
    struct member *member = g_new(struct member, 1);
    *member = (struct member){
        .public = {.pid = arrival->pid,
                   .forked_from = arrival->hello.forked_from,
                   .channel = channel},
        .feed = self,
        .blocks = live_blocks_new(arrival->pid, &self->output),
        .last_ns = end_predecessor(self, arrival),
        .has_own_pids = arrival->hello.pid != arrival->pid,
    };
    g_ptr_array_add(self->members, member);
    add_entry(member, (struct entry){.kind = ENTRY_START}, arrival->hello.time_ns);
}

static void admit_all(heap_feed *self)
{
    for (struct heap_arrival arrival; heap_listener_next(self->options.listener, &arrival);)
        admit(self, &arrival);
}

/* Returns whether any has gone. One that is still running has made an exec. */
static bool find_departures(heap_feed *self)
{
    bool has_any = false;
    for (unsigned i = 0; i < self->members->len; i++) {
        struct heap_process *process = &((struct member *)self->members->pdata[i])->public;
        process->is_gone = heap_channel_is_abandoned(process->channel);
        process->has_made_exec = process->is_gone && has_memory(process->pid);
        has_any |= process->is_gone;
    }
    return has_any;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

size_t heap_feed_collect(heap_feed *self, uint64_t now_ns, bool is_last)
{
    g_array_remove_range(self->entries, 0, self->delivered);
    self->delivered = 0;
    self->latest_ns = MAX(self->latest_ns, now_ns);
    self->collected_size = 0;

    /* A process may have made an exec and exited too, and then only its hello tells of the exec. */
    admit_all(self);
    if (find_departures(self))
        admit_all(self);

    uint64_t debt = excess_of(excess_of(self->paid_off_ns, now_ns), SHARED_DEBT_FREE);
    for (unsigned i = 0; i < self->members->len;) {
        struct member *member = self->members->pdata[i];
        heap_channel_set_debt(member->public.channel, debt);
        read_member(member, is_last);
        member->public.has_made_exec &= !member->has_exited;
        if (member->public.is_gone)
            g_ptr_array_remove_index(self->members, i);
        else
            i++;
    }

    /* The sort is stable, so each process's entries keep their order. */
    g_array_sort(self->entries, compare_entries);
    self->earliest_ns = now_ns;
    return self->collected_size;
}

/* Delivering. */

static void deliver(heap_feed *self, struct entry entry)
{
    const struct heap_feed_consumer *consumer = &self->options.consumer;
    struct member *member = entry.member;
    self->delivering = member;

    switch (entry.kind) {
    case ENTRY_START:
        member->has_started = true;
        consumer->start(consumer->context, &member->public, entry.time_ns);
        break;
    case ENTRY_RECORD:
        live_blocks_take(member->blocks, entry.record);
        g_free(entry.record);
        break;
    case ENTRY_LOST_BYTES:
        pass_on(self, &(struct task_event){
                          .type = TASK_HEAP_GAP,
                          .pid = member->public.pid,
                          .time_ns = entry.time_ns,
                          .heap_gap = {.kind = HEAP_GAP_LOST, .bytes = entry.bytes},
                      });
        break;
    case ENTRY_LOST_UNMAPS:
        live_blocks_release_mappings(member->blocks, RELEASE_UNKNOWN, entry.time_ns);
        break;
    case ENTRY_LOST_FREES:
        live_blocks_release_all(member->blocks, RELEASE_UNKNOWN, entry.time_ns);
        break;
    case ENTRY_END:
        live_blocks_release_all(member->blocks,
                                member->public.has_made_exec ? RELEASE_FREED : RELEASE_LEFT,
                                entry.time_ns);
        consumer->end(consumer->context, &member->public, entry.time_ns);
        free_member(member);
        break;
    }
}

void heap_feed_deliver(heap_feed *self, uint64_t until_ns)
{
    while (self->delivered < self->entries->len) {
        struct entry entry = g_array_index(self->entries, struct entry, self->delivered);
        if (entry.time_ns > until_ns)
            return;
        self->delivered++;
        deliver(self, entry);
    }
}

bool heap_feed_visit(heap_feed *self, void (*visit)(void *context, struct heap_process *process),
                     void *context)
{
    bool has_passed_over = false;
    for (unsigned i = 0; i < self->members->len; i++) {
        struct member *member = self->members->pdata[i];
        bool is_behind = member->public.is_waiting && member->last_ns > self->earliest_ns;
        if (member->has_started && !is_behind)
            visit(context, &member->public);
        else
            has_passed_over = true;
    }
    return has_passed_over;
}
