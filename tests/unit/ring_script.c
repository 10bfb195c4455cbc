#include "ring_script.h"

#include "record/ring_merge.h"
#include "script.h"

#include <inttypes.h>

enum { RINGS = RING_SCRIPT_CPUS * RING_KINDS };

/* What the kernel has of a ring. */
struct kernel_ring {
    struct perf_event_mmap_page control;
    uint8_t *data;
    uint64_t dropped;
};

struct player {
    struct kernel_ring kernel[RINGS];
    GString *out;

    struct ring rings[RINGS];
    perf_decoder *decoder;
    ring_merge *merge;
};

/* The records, as perf_event_open(2) lays them out for these fields. */
#define SAMPLE_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN)

struct identity {
    uint32_t pid, tid;
    uint64_t time_ns;
};

struct sample_record {
    struct perf_event_header header;
    struct identity identity;
    uint64_t chain_length, chain[];
};

struct map_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, size, offset;
    char path[]; /* and then an identity */
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
    struct identity identity;
};

static char padding(uint32_t pid, size_t index)
{
    return (char)('a' + (pid + index) % 26);
}

/* Starting, draining and stopping the product. */

static void start(struct player *self)
{
    for (size_t i = 0; i < RINGS; i++)
        self->rings[i] = (struct ring){
            .fd = -1,
            .control = &self->kernel[i].control,
            .data = self->kernel[i].data,
            .size = RING_SCRIPT_RING_SIZE,
        };
    struct perf_event_attr attr = {.sample_type = SAMPLE_FIELDS, .sample_id_all = 1};
    self->decoder = perf_decoder_new();
    perf_decoder_add_event(self->decoder, &attr, 1);
    self->merge = ring_merge_new(self->rings, RING_SCRIPT_CPUS);
}

static void stop(struct player *self)
{
    ring_merge_free(self->merge);
    perf_decoder_free(self->decoder);
    for (size_t i = 0; i < RINGS; i++) {
        self->rings[i].control = NULL; /* there is nothing to unmap */
        ring_close(&self->rings[i]);
    }
}

static void print_event(void *context, struct task_event *event,
                        G_GNUC_UNUSED struct ring_origin origin)
{
    GString *out = context;
    g_string_append_printf(out, "%g ", script_ms(event->time_ns));
    switch (event->type) {
    case TASK_SAMPLE:
        for (size_t i = 0; i < event->sample.chain_length; i++)
            g_assert_cmpuint(event->sample.chain[i], ==, (uint64_t)padding(event->pid, i));
        g_string_append_printf(out, "sample %u\n", event->pid);
        break;
    case TASK_MAP:
        g_assert_cmpuint(strlen(event->text), ==, event->mapping.size);
        for (size_t i = 0; event->text[i] != '\0'; i++)
            g_assert_true(event->text[i] == padding(event->pid, i));
        g_string_append_printf(out, "map %u\n", event->pid);
        break;
    case TASK_LOST:
        g_string_append_printf(out, "lost %" PRIu64 "\n", event->lost_count);
        break;
    case TASK_SIDE_BAND_LOST:
        g_assert_cmpuint(event->lost_count, >, 0);
        g_string_append(out, "side-band-lost\n");
        break;
    default:
        g_assert_not_reached();
    }
}

static void run_drain(void *context, struct script_line *line)
{
    struct player *self = context;
    ring_merge_drain(self->merge, self->decoder, line->time_ns, print_event, self->out);
    g_string_append(self->out, "drained\n");
}

/* The rest is the kernel's part. */

static void append(struct kernel_ring *ring, const struct perf_event_header *record)
{
    size_t offset = ring->control.data_head % RING_SCRIPT_RING_SIZE;
    size_t before_end = MIN(record->size, RING_SCRIPT_RING_SIZE - offset);
    memcpy(ring->data + offset, record, before_end);
    memcpy(ring->data, (const uint8_t *)record + before_end, record->size - before_end);
    ring->control.data_head += record->size;
}

static void write_record(struct kernel_ring *ring, const struct perf_event_header *record,
                         struct identity identity)
{
    struct lost_record lost = {
        .header = {.type = PERF_RECORD_LOST, .size = sizeof lost},
        .count = ring->dropped,
        .identity = identity,
    };
    uint64_t used = ring->control.data_head - ring->control.data_tail;
    uint64_t needed = record->size + (ring->dropped > 0 ? sizeof lost : 0);
    if (used + needed >= RING_SCRIPT_RING_SIZE) {
        ring->dropped++;
        return;
    }
    if (ring->dropped > 0)
        append(ring, &lost.header);
    ring->dropped = 0;
    append(ring, record);
}

static struct kernel_ring *take_ring(struct player *self, struct script_line *line,
                                     enum ring_kind kind)
{
    uint64_t cpu = script_number(line);
    g_assert_cmpuint(cpu, <, RING_SCRIPT_CPUS);
    return &self->kernel[cpu * RING_KINDS + kind];
}

static struct identity take_identity(struct script_line *line)
{
    struct script_task task = script_task(line);
    return (struct identity){.pid = task.pid, .tid = task.tid, .time_ns = line->time_ns};
}

static uint16_t take_size(struct script_line *line)
{
    enum { SIZE_MIN = 64 };
    uint64_t size = script_number_option(line, "size", SIZE_MIN);
    g_assert_true(size >= SIZE_MIN && size <= UINT16_MAX && size % 8 == 0);
    return (uint16_t)size;
}

static void run_sample(void *context, struct script_line *line)
{
    struct kernel_ring *ring = take_ring(context, line, RING_SAMPLES);
    struct identity identity = take_identity(line);
    uint16_t size = take_size(line);

    g_autofree struct sample_record *record = g_malloc0(size);
    *record = (struct sample_record){
        .header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER, .size = size},
        .identity = identity,
        .chain_length = (size - sizeof *record) / sizeof(uint64_t),
    };
    for (size_t i = 0; i < record->chain_length; i++)
        record->chain[i] = (uint64_t)padding(identity.pid, i);
    write_record(ring, &record->header, identity);
}

static void write_map(void *context, struct script_line *line, uint16_t misc)
{
    struct kernel_ring *ring = take_ring(context, line, RING_SIDE_BAND);
    struct identity identity = take_identity(line);
    uint16_t size = take_size(line);

    g_autofree struct map_record *record = g_malloc0(size);
    size_t path_length = size - sizeof *record - sizeof identity - 1;
    *record = (struct map_record){
        .header = {.type = PERF_RECORD_MMAP, .misc = misc, .size = size},
        .pid = identity.pid,
        .tid = identity.tid,
        .size = path_length, /* so that the path can be checked */
    };
    for (size_t i = 0; i < path_length; i++)
        record->path[i] = padding(identity.pid, i);
    memcpy(record->path + path_length + 1, &identity, sizeof identity);
    write_record(ring, &record->header, identity);
}

static void run_map(void *context, struct script_line *line)
{
    write_map(context, line, PERF_RECORD_MISC_USER);
}

static void run_data_map(void *context, struct script_line *line)
{
    write_map(context, line, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA);
}

static const struct script_verb verbs[] = {
    {.name = "data-map", .run = run_data_map},
    {.name = "drain", .run = run_drain},
    {.name = "map", .run = run_map},
    {.name = "sample", .run = run_sample},
    {.name = NULL},
};

char *ring_script_play(const char *script)
{
    g_autofree struct player *self = g_new0(struct player, 1);
    self->out = g_string_new("");
    for (size_t i = 0; i < RINGS; i++)
        self->kernel[i].data = g_malloc0(RING_SCRIPT_RING_SIZE);

    start(self);
    script_run(script, verbs, self);
    stop(self);

    for (size_t i = 0; i < RINGS; i++)
        g_free(self->kernel[i].data);
    return g_string_free(self->out, FALSE);
}
