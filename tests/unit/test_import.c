#include "import/oprofile_file.h"
#include "import/oprofile_path.h"
#include "import/perf_file.h"
#include "import/perf_order.h"
#include "unit.h"

#include <zstd.h>

#define ARC_PATH "{root}/a b/{dep}/{kern}/ext4/{cg}/{anon:[vdso]}/7.0x1000.0x1fff/EV.500.2.7.8.all"

static void test_path(void)
{
    g_auto(oprofile_path) path = {0};
    g_assert_true(oprofile_path_parse(&path, ARC_PATH));
    g_assert_cmpstr(path.application.name, ==, "/a b");
    g_assert_cmpstr(path.image.name, ==, "ext4");
    g_assert_cmpstr(path.callee.name, ==, "[vdso] (tgid:7 range:0x1000-0x1fff)");
    g_assert_true(path.count == 500 && path.unit_mask == 2 && path.tid == 8 &&
                  path.cpu == OPROFILE_ALL);
}

static void test_mutated_paths_are_whole_or_refused(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 20000; round++) {
        char text[] = ARC_PATH;
        text[below(chance, strlen(text))] = "{}/.:0"[below(chance, 7)];
        g_auto(oprofile_path) path = {0};
        if (oprofile_path_parse(&path, text))
            g_assert_true(path.application.name && path.image.name && path.event[0] != '\0');
    }
}

static void test_sample_file_round_trip(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree char *path = scratch_file();

    for (unsigned round = 0; round < 300; round++) {
        g_auto(oprofile_file) written = {{OPROFILE_VERSION_1, [FIELD_MTIME] = any_number(chance)},
                                         ARRAY_NEW(struct oprofile_count)};
        while (written.counts->len < round)
            g_array_append_vals(
                written.counts,
                &(struct oprofile_count){any_number(chance), 1 + below(chance, 999)}, 1);
        size_t size;
        g_autofree void *bytes = g_bytes_unref_to_data(oprofile_file_encode(&written), &size);

        g_auto(oprofile_file) read = {0}, damaged = {0};
        write_file(path, bytes, size);
        g_assert_true(oprofile_file_read(&read, path, NULL, NULL));
        g_assert_cmpmem(read.header, sizeof read.header, written.header, sizeof written.header);
        g_assert_cmpmem(read.counts->data, read.counts->len * sizeof(struct oprofile_count),
                        written.counts->data, round * sizeof(struct oprofile_count));

        mutate(chance, bytes, 90, 4);
        write_file(path, bytes, size);
        if (oprofile_file_read(&damaged, path, NULL, NULL))
            g_assert_cmpuint(damaged.counts->len, <, size / 20);
    }
    g_unlink(path);
}

struct timed_sample {
    struct perf_event_header header;
    uint64_t time_ns;
};

/* Compressed records cut across the samples inside them, at random. */
static GByteArray *make_pipe(GRand *chance, unsigned count)
{
    g_autoptr(GArray) samples = ARRAY_NEW(struct timed_sample);
    while (samples->len < count)
        g_array_append_vals(samples,
                            &(struct timed_sample){{PERF_RECORD_SAMPLE, 0, 16}, samples->len}, 1);
    size_t plain_size = count * sizeof(struct timed_sample), room = ZSTD_compressBound(plain_size);
    g_autofree uint8_t *packed = g_malloc(room);
    size_t size = ZSTD_compress(packed, room, samples->data, plain_size, 1);

    GByteArray *pipe = g_byte_array_new();
    g_byte_array_append(pipe, (void *)(uint64_t[]){0x32454c4946524550, 16}, 16);
    for (size_t at = 0, part; at < size; at += part) {
        part = 1 + below(chance, MIN(size - at, 5000));
        g_byte_array_append(pipe, (void *)&(struct perf_event_header){81, 0, (uint16_t)(8 + part)},
                            8);
        g_byte_array_append(pipe, packed + at, (unsigned)part);
    }
    return pipe;
}

static void test_compressed_stream(void)
{
    enum { COUNT = 30000 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree char *path = scratch_file();

    for (int round = 0; round < 40; round++) {
        g_autoptr(GByteArray) pipe = make_pipe(chance, COUNT);
        write_file(path, pipe->data, round == 0 ? pipe->len : 16 + below(chance, pipe->len - 16));
        g_autoptr(perf_file) file = perf_file_open(path, NULL);

        uint64_t count = 0;
        for (const struct timed_sample *sample; (sample = (void *)perf_file_next(file)) != NULL;)
            g_assert_cmpuint(sample->time_ns, ==, count++);
        g_assert_cmpint(count == COUNT, ==, round == 0);
    }
    g_unlink(path);
}

static void expect_later(void *context, struct task_event *event)
{
    GArray *times = context;
    g_assert_true(times->len == 0 ||
                  g_array_index(times, uint64_t, times->len - 1) <= event->time_ns);
    g_array_append_val(times, event->time_ns);
}

/* In each round, a ring gives up what it got since perf last looked at it. */
static void test_rounds_are_put_in_order(void)
{
    enum { CPUS = 4, ROUNDS = 200, PER_VISIT = 5 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(perf_decoder) decoder = perf_decoder_new();
    perf_decoder_add_event(decoder, &(struct perf_event_attr){.sample_type = PERF_SAMPLE_TIME}, 1);
    g_autoptr(GArray) times = ARRAY_NEW(uint64_t);
    perf_order *order = perf_order_new(decoder, expect_later, times);

    for (uint64_t visit = 0; visit < ROUNDS * CPUS; visit++) {
        for (int i = 0; i < PER_VISIT; i++) {
            struct timed_sample sample = {{PERF_RECORD_SAMPLE, 0, 16},
                                          visit * 100 + below(chance, CPUS * 100)};
            perf_order_add(order, &sample.header, sample.time_ns);
        }
        if (visit % CPUS == CPUS - 1)
            perf_order_end_round(order);
    }
    g_assert_cmpuint(times->len, >=, (ROUNDS - 1) * CPUS * PER_VISIT);
    perf_order_finish(order);
    g_assert_cmpuint(times->len, ==, ROUNDS * CPUS * PER_VISIT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/oprofile/path", test_path);
    g_test_add_func("/oprofile/mutated-paths", test_mutated_paths_are_whole_or_refused);
    g_test_add_func("/oprofile/sample-file", test_sample_file_round_trip);
    g_test_add_func("/perf/compressed", test_compressed_stream);
    g_test_add_func("/perf/order", test_rounds_are_put_in_order);
    return g_test_run();
}
