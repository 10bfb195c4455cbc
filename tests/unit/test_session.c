#include "base/file.h"
#include "profile/builder.h"
#include "session/codec.h"
#include "session/writer.h"
#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

enum { FRAMES = 4, STACKS = 3 };

static void put_definitions(struct session_sink sink)
{
    SESSION_PUT(sink, SESSION_RUN, .run = {.id = "run"});
    SESSION_PUT(sink, SESSION_EVENT, .event = {.name = "ticks"});
    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_ANONYMOUS, .path = "code"});
    SESSION_PUT(sink, SESSION_LAYOUT,
                .layout = {.image = 1, .file_offset = 0, .elf_address = 0x1000, .size = 100});
    SESSION_PUT(sink, SESSION_SYMBOL,
                .symbol = {.image = 1, .file_offset = 0, .size = 2, .name = "f"});
    SESSION_PUT(sink, SESSION_PROCESS, .process = {.pid = 7});
    SESSION_PUT(sink, SESSION_PROGRAM,
                .program = {.process = 1, .application = 1, .command_line = "run it"});
    SESSION_PUT(sink, SESSION_THREAD,
                .thread = {.process = 1, .tid = 7, .comm = "main", .cgroup = "/"});
    for (uint64_t i = 0; i < FRAMES; i++)
        SESSION_PUT(
            sink, SESSION_FRAME,
            .frame = {.image = 1, .file_offset = i, .is_return = i % 2, .is_provisional = false});
    SESSION_PUT(sink, SESSION_PLACEMENT, .placement = {.frame = 1, .image = 1, .file_offset = 0});
    SESSION_PUT(sink, SESSION_CODE,
                .code = {
                    .image = 1,
                    .file_offset = 0,
                    .runtime_address = 0x1000,
                    .bytes = {.data = (uint8_t[]){0x90, 0xc3}, .size = 2},
                });
    SESSION_PUT(
        sink, SESSION_LINE,
        .line = {
            .image = 1, .file_offset = 0, .depth = 0, .line = 7, .file = "f.js", .inlined = ""});
    SESSION_PUT(sink, SESSION_STACK,
                .stack = {.parent = STACK_WHOLE, .frames = (uint32_t[]){4, 2, 1}, .count = STACKS});
}

static struct session_sample any_sample(GRand *chance)
{
    return (struct session_sample){
        .event = 1,
        .stack = SESSION_STACK_ROOTS + below(chance, STACKS),
        .count = any_number(chance),
        .weight = any_number(chance),
        .state = below(chance, SESSION_STATES),
        .time_ns = any_number(chance) / 4 + 1,
        .duration_ns = any_number(chance) / 4,
        .thread = below(chance, 2),
        .cpu_plus_one = below(chance, 5),
        .error = any_number(chance),
    };
}

static GArray *write_segment(const char *path, unsigned count, unsigned per_block)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(session_writer) writer = session_writer_new(open(path, O_WRONLY), path, NULL);
    struct session_sink sink = session_writer_sink(writer);
    GArray *samples = ARRAY_NEW(struct session_sample);

    put_definitions(sink);
    while (samples->len < count) {
        struct session_sample sample = any_sample(chance);
        SESSION_PUT(sink, SESSION_SAMPLE, .sample = sample);
        if (g_array_append_val(samples, sample)->len % per_block == 0)
            g_assert_true(session_writer_flush(writer, NULL));
    }
    g_assert_true(session_writer_finish(writer, NULL));
    return samples;
}

static void collect(void *samples, const struct session_record *record)
{
    if (record->type == SESSION_SAMPLE)
        g_array_append_vals(samples, &record->sample, 1);
}

/* Whatever is read must be the start of what was written, and all of it if it is called whole. */
static enum segment_state read_back(const char *path, const GArray *written)
{
    g_autoptr(GArray) read = ARRAY_NEW(struct session_sample);
    struct segment_outcome outcome;
    g_assert_true(session_read_segment(path, SESSION_ALL_TIME,
                                       (struct session_sink){.put = collect, .context = read},
                                       &outcome, NULL));
    g_free(outcome.damage);

    size_t count = outcome.state == SEGMENT_COMPLETE ? written->len : MIN(read->len, written->len);
    g_assert_cmpmem(read->data, read->len * sizeof(struct session_sample), written->data,
                    count * sizeof(struct session_sample));
    return outcome.state;
}

static void test_round_trip(void)
{
    g_autofree char *path = scratch_file();
    g_autoptr(GArray) written = write_segment(path, 100000, 70000);
    g_assert_cmpint(read_back(path, written), ==, SEGMENT_COMPLETE);
    g_unlink(path);
}

static void collect_heap(void *records, const struct session_record *record)
{
    if (record->type == SESSION_ALLOCATION || record->type == SESSION_RELEASE)
        g_array_append_vals(records, record, 1);
}

static struct session_record any_heap_record(GRand *chance)
{
    uint64_t block = any_number(chance) / 4 + 1, time_ns = any_number(chance) / 4 + 1;
    if (g_rand_boolean(chance))
        return (struct session_record){SESSION_RELEASE, .release = {.block = block,
                                                                    .kind = below(chance, 3),
                                                                    .remaining = any_number(chance),
                                                                    .time_ns = time_ns}};
    return (struct session_record){
        SESSION_ALLOCATION, .allocation = {.event = 1,
                                           .thread = 1,
                                           .stack = SESSION_STACK_ROOTS + below(chance, STACKS),
                                           .block = block,
                                           .size = any_number(chance),
                                           .count = any_number(chance),
                                           .spread_ns = any_number(chance),
                                           .stratum = below(chance, 64),
                                           .time_ns = time_ns}};
}

/* Samples come between them, and must not disturb their differences. */
static void test_round_trip_of_a_heap(void)
{
    g_autofree char *path = scratch_file();
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(GArray) written = ARRAY_NEW(struct session_record);
    g_autoptr(GArray) read = ARRAY_NEW(struct session_record);
    g_autoptr(session_writer) writer = session_writer_new(open(path, O_WRONLY), path, NULL);
    struct session_sink sink = session_writer_sink(writer);

    put_definitions(sink);
    while (written->len < 5000) {
        struct session_record record = any_heap_record(chance);
        sink.put(sink.context, &record);
        SESSION_PUT(sink, SESSION_SAMPLE, .sample = any_sample(chance));
        if (g_array_append_val(written, record)->len % 700 == 0)
            g_assert_true(session_writer_flush(writer, NULL));
    }
    g_assert_true(session_writer_finish(writer, NULL));

    struct segment_outcome outcome;
    g_assert_true(session_read_segment(path, SESSION_ALL_TIME,
                                       (struct session_sink){.put = collect_heap, .context = read},
                                       &outcome, NULL));
    g_assert_cmpuint(read->len, ==, written->len);
    for (unsigned i = 0; i < read->len; i++) {
        const struct session_record *got = &g_array_index(read, struct session_record, i);
        const struct session_record *put = &g_array_index(written, struct session_record, i);
        size_t size = put->type == SESSION_RELEASE ? sizeof put->release : sizeof put->allocation;
        g_assert_cmpint(got->type, ==, put->type);
        g_assert_cmpmem(&got->allocation, size, &put->allocation, size);
    }
    g_unlink(path);
}

static struct session_sample sum_in_window(const char *path, uint64_t since_ns, uint64_t until_ns)
{
    g_autoptr(GArray) read = ARRAY_NEW(struct session_sample);
    struct segment_outcome outcome;
    g_assert_true(session_read_segment(
        path, (struct session_window){.since_ns = since_ns, .until_ns = until_ns},
        (struct session_sink){.put = collect, .context = read}, &outcome, NULL));

    struct session_sample sum = {0};
    ARRAY_FOR_EACH (struct session_sample, sample, read) {
        g_assert_cmpuint(sample->time_ns, >=, since_ns);
        g_assert_cmpuint(sample->time_ns + sample->duration_ns, <=, until_ns);
        sum.count += sample->count;
        sum.weight += sample->weight;
    }
    return sum;
}

/* A thread waits from 1000 to 4000, in three records with a sample every 10. */
static void test_windows_share_out_a_wait(void)
{
    g_autofree char *path = scratch_file();
    g_autoptr(session_writer) writer = session_writer_new(open(path, O_WRONLY), path, NULL);
    struct session_sink sink = session_writer_sink(writer);
    put_definitions(sink);
    for (uint64_t time_ns = 1000; time_ns < 4000; time_ns += 1000) {
        SESSION_PUT(sink, SESSION_SAMPLE,
                    .sample = {.event = 1,
                               .stack = SESSION_STACK_ROOTS,
                               .count = 100,
                               .weight = 1000,
                               .state = STATE_BLOCKED,
                               .time_ns = time_ns,
                               .duration_ns = 1000});
        g_assert_true(session_writer_flush(writer, NULL));
    }
    g_assert_true(session_writer_finish(writer, NULL));

    for (uint64_t since_ns = 1000; since_ns < 3500; since_ns += 77) {
        struct session_sample inside = sum_in_window(path, since_ns, since_ns + 500);
        g_assert_cmpuint(inside.count, ==, 50);
        g_assert_cmpuint(inside.weight, ==, 500);
        g_assert_cmpuint(sum_in_window(path, 1, since_ns).weight +
                             sum_in_window(path, since_ns, 9000).weight,
                         ==, 3000);
    }
    g_unlink(path);
}

static void test_damage_at_every_byte(void)
{
    g_autofree char *path = scratch_file(), *bytes = NULL;
    g_autoptr(GArray) written = write_segment(path, 4, 2);
    size_t size;
    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));

    auto_fd fd = open(path, O_WRONLY);
    for (off_t at = (off_t)size; at-- > 0;) {
        for (int bit = 0; bit <= CHAR_BIT; bit++) { /* the last puts the byte back */
            g_assert_cmpint(pwrite(fd, &(uint8_t){(uint8_t)(bytes[at] ^ 1 << bit)}, 1, at), ==, 1);
            g_assert_cmpint(read_back(path, written), !=, SEGMENT_CUT);
        }
    }
    for (off_t at = (off_t)size; at-- > 0;) {
        g_assert_cmpint(ftruncate(fd, at), ==, 0);
        g_assert_cmpint(read_back(path, written), ==, SEGMENT_CUT);
    }
    g_unlink(path);
}

static void encode(void *bytes, const struct session_record *record)
{
    g_auto(session_codec) codec = {0};
    session_encode(&codec, record, bytes);
}

/* Checksums stop accidents. This is for a file that was made to mislead. */
static void test_mutated_records_never_dangle(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) bytes = g_string_new(NULL);
        struct session_sink encoder = {.put = encode, .context = bytes};
        put_definitions(encoder);
        SESSION_PUT(encoder, SESSION_SAMPLE, .sample = any_sample(chance));
        mutate(chance, bytes->str + 1, bytes->len - 1, 2);

        struct profile *filled = profile_new();
        g_autoptr(profile_t) profile = filled;
        g_autoptr(profile_builder) builder = profile_builder_new(filled);
        g_auto(session_codec) codec = {0};
        struct cursor cursor = cursor_over(bytes->str, bytes->len);
        struct session_record record;
        while (cursor_left(&cursor) > 0 && session_decode(&codec, &cursor, &record, NULL) &&
               codec.counts[SESSION_RUN] == 1)
            profile_builder_sink(builder).put(builder, &record);

        ARRAY_FOR_EACH (struct profile_tally, tally, profile->all_tallies) {
            g_assert_nonnull(profile_context(profile, tally)->event);
            STACK_FOR_EACH (stack, profile, tally->stack)
                g_assert_nonnull(profile_stack_frame(profile, stack)->image);
        }
    }
}

static void test_later_additions_are_skipped(void)
{
    static const uint8_t bytes[] = {99, 2, 0xff, 0xff, SESSION_TOTALS, 3, 5, 6, 7, SESSION_TOTALS,
                                    1,  8};
    g_auto(session_codec) codec = {0};
    struct cursor cursor = cursor_over(bytes, sizeof bytes);
    struct session_record record;

    g_assert_true(session_decode(&codec, &cursor, &record, NULL) && record.type == 0);
    g_assert_true(session_decode(&codec, &cursor, &record, NULL) && record.totals.cpu_ns == 6);
    g_assert_true(session_decode(&codec, &cursor, &record, NULL));
    g_assert_true(record.totals.wall_ns == 8 && record.totals.cpu_ns == 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/session/round-trip", test_round_trip);
    g_test_add_func("/session/heap", test_round_trip_of_a_heap);
    g_test_add_func("/session/window", test_windows_share_out_a_wait);
    g_test_add_func("/session/damage", test_damage_at_every_byte);
    g_test_add_func("/session/mutated", test_mutated_records_never_dangle);
    g_test_add_func("/session/additions", test_later_additions_are_skipped);
    return g_test_run();
}
