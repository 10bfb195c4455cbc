/* Random profiles, packed as pprof under random limits, and unpacked again. */
#include "unit.h"

#include "export/pprof.h"
#include "export/pprof.pb-c.h"
#include "profile/builder.h"
#include "profile/naming.h"

#include <libdeflate.h>

enum { FUNCTIONS = 12, FUNCTION_SIZE = 16, DEPTH_MAX = 9, ROUNDS = 60 };
static const char *const comms[] = {"one", "two", "\xff"}, *const shown[] = {"one", "two", "\\xff"};

/* Adds to the samples of a text that names a thread and a stack, innermost first. */
static void count(GHashTable *counts, const GString *key, int64_t samples)
{
    samples += GPOINTER_TO_INT(g_hash_table_lookup(counts, key->str));
    if (samples != 0)
        g_hash_table_insert(counts, g_strdup(key->str), GINT_TO_POINTER(samples));
    else
        g_hash_table_remove(counts, key->str);
}

static void put_definitions(struct session_sink sink)
{
    SESSION_PUT(sink, SESSION_RUN, .run = {.flags = RUN_STACKS});
    SESSION_PUT(sink, SESSION_EVENT, .event = {.name = "page-faults", .period = 7});
    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_VDSO, .path = "[vdso]"});
    SESSION_PUT(sink, SESSION_PROCESS, .process = {.pid = 5});
    for (size_t i = 0; i < G_N_ELEMENTS(comms); i++)
        SESSION_PUT(sink, SESSION_THREAD, .thread = {.process = 1, .tid = 5 + i, .comm = comms[i]});
    for (uint64_t i = 0; i < FUNCTIONS; i++) {
        char name[] = {(char)('a' + i), '\0'};
        SESSION_PUT(
            sink, SESSION_SYMBOL,
            .symbol = {
                .image = 1, .file_offset = i * FUNCTION_SIZE, .size = FUNCTION_SIZE, .name = name});
    }
    for (uint64_t offset = 0; offset < (uint64_t)FUNCTIONS * FUNCTION_SIZE; offset++)
        SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 1, .file_offset = offset});
}

static struct profile *make_profile(GRand *chance, unsigned depth_max, GHashTable *expected)
{
    struct profile *profile = profile_new();
    profile_builder *builder = profile_builder_new(profile);
    struct session_sink sink = profile_builder_sink(builder);
    put_definitions(sink);

    uint64_t last_stack = SESSION_STACK_ROOTS - 1;
    for (unsigned left = 1 + below(chance, 200); left > 0; left--) {
        unsigned depth = 1 + below(chance, DEPTH_MAX), thread = below(chance, G_N_ELEMENTS(comms));
        bool is_cut = below(chance, 5) == 0, is_marked = is_cut || depth > depth_max;
        uint64_t samples = 1 + below(chance, 4);
        uint32_t frames[DEPTH_MAX];

        g_autoptr(GString) key = g_string_new(shown[thread]);
        for (unsigned i = 0; i < depth; i++) {
            unsigned offset = below(chance, (size_t)FUNCTIONS * FUNCTION_SIZE);
            frames[depth - 1 - i] = offset + 1;
            if (i + is_marked < depth_max)
                g_string_append_printf(key, " %c", 'a' + offset / FUNCTION_SIZE);
        }
        count(expected, g_string_append(key, is_marked ? " [truncated]" : ""), (int64_t)samples);

        SESSION_PUT(sink, SESSION_STACK,
                    .stack = {.parent = is_cut ? STACK_CUT_NO_RULE : STACK_WHOLE,
                              .frames = frames,
                              .count = depth});
        last_stack += depth;
        SESSION_PUT(sink, SESSION_SAMPLE,
                    .sample = {
                        .event = 1,
                        .stack = last_stack,
                        .count = samples,
                        .weight = samples * 7,
                        .thread = thread + 1,
                    });
    }
    profile_builder_finish(builder);
    profile_name_frames(profile);
    return profile;
}

static Pprof__Profile *unpack(GBytes *part, size_t *size)
{
    static uint8_t plain[1 << 16];
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    g_assert_cmpint(libdeflate_gzip_decompress(inflater, g_bytes_get_data(part, NULL),
                                               g_bytes_get_size(part), plain, sizeof plain, size),
                    ==, LIBDEFLATE_SUCCESS);
    libdeflate_free_decompressor(inflater);
    return pprof__profile__unpack(NULL, *size, plain);
}

static void subtract_sample(const Pprof__Profile *part, const Pprof__Sample *sample,
                            GHashTable *expected)
{
    char *const *texts = part->string_table;
    g_assert_cmpuint(sample->n_label, ==, 1);
    g_assert_cmpstr(texts[sample->label[0]->key], ==, "comm");
    g_assert_cmpint(sample->value[1], ==, sample->value[0] * 7);

    g_autoptr(GString) key = g_string_new(texts[sample->label[0]->str]);
    for (size_t i = 0; i < sample->n_location_id; i++) {
        const Pprof__Line *line = part->location[sample->location_id[i] - 1]->line[0];
        g_string_append_printf(key, " %s", texts[part->function[line->function_id - 1]->name]);
    }
    count(expected, key, -sample->value[0]);
}

static void test_parts_hold_every_sample_once(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct pprof_request request = {
            .has_lines = g_rand_boolean(chance),
            .labels = PPROF_COMM,
            .depth_max = 1 + below(chance, DEPTH_MAX + 2),
            .size_max = 1 + below(chance, 3000),
        };
        g_autoptr(GHashTable) expected =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autoptr(profile_t) profile = make_profile(chance, request.depth_max, expected);
        g_autoptr(GPtrArray) parts = export_pprof(&profile->selected, &request);

        for (unsigned i = 0; i < parts->len; i++) {
            size_t size;
            Pprof__Profile *part = unpack(parts->pdata[i], &size);
            g_assert_true(size <= request.size_max || part->n_sample == 1);
            g_assert_cmpstr(part->string_table[part->sample_type[1]->type], ==, "page_faults");
            for (size_t j = 0; j < part->n_sample; j++)
                subtract_sample(part, part->sample[j], expected);
            pprof__profile__free_unpacked(part, NULL);
        }
        g_assert_cmpuint(g_hash_table_size(expected), ==, 0);
    }
}

/* The daemon pushes without reading debug information, which a language's lines do not need. */
static void test_language_lines_are_always_given(void)
{
    enum { FIRST_LINE = 6, LINE = 8 };
    struct profile *made = profile_new();
    g_autoptr(profile_t) profile = made;
    profile_builder *builder = profile_builder_new(made);
    struct session_sink sink = profile_builder_sink(builder);
    SESSION_PUT(sink, SESSION_RUN, .run = {.flags = RUN_STACKS});
    SESSION_PUT(sink, SESSION_EVENT, .event = {.name = "page-faults", .period = 1});
    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_SOURCE, .path = "/srv/a.py"});
    SESSION_PUT(sink, SESSION_SYMBOL,
                .symbol = {.image = 1,
                           .size = SESSION_SOURCE_FUNCTION_SIZE,
                           .name = "handle",
                           .first_line = FIRST_LINE});
    for (uint32_t frame = 1; frame <= 2; frame++) {
        uint64_t offset = session_source_offset(0, EXECUTION_INTERPRETED, LINE + frame);
        SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 1, .file_offset = offset});
    }
    SESSION_PUT(sink, SESSION_STACK,
                .stack = {.parent = STACK_WHOLE, .frames = (uint32_t[]){2, 1}, .count = 2});
    SESSION_PUT(sink, SESSION_SAMPLE,
                .sample = {.event = 1, .stack = SESSION_STACK_ROOTS + 1, .count = 1, .weight = 1});
    profile_builder_finish(builder);
    profile_name_frames(made);

    g_autoptr(GPtrArray) parts =
        export_pprof(&profile->selected, &(struct pprof_request){.has_lines = false});
    Pprof__Profile *part = unpack(parts->pdata[0], &(size_t){0});
    g_assert_cmpuint(part->n_location, ==, 2);
    g_assert_cmpint(part->location[0]->line[0]->line, ==, LINE + 1);
    g_assert_cmpint(part->location[1]->line[0]->line, ==, LINE + 2);
    g_assert_cmpint(part->function[0]->start_line, ==, FIRST_LINE);
    g_assert_cmpstr(part->string_table[part->function[0]->filename], ==, "/srv/a.py");
    pprof__profile__free_unpacked(part, NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pprof/parts-hold-every-sample-once", test_parts_hold_every_sample_once);
    g_test_add_func("/pprof/language-lines-are-always-given", test_language_lines_are_always_given);
    return g_test_run();
}
