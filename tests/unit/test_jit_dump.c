/* The dumps of perf, V8, CPython, OProfile and our agents. */
#include "jit_runtime.h"

#include "base/timespan.h"
#include "image/cfi.h"
#include "jit/clock.h"
#include "jit/conversion.h"
#include "jit/elf_writer.h"

static void assert_line(const struct jit_code *code, uint64_t offset, const char *file,
                        uint32_t line)
{
    size_t count;
    const struct jit_line *row = jit_code_lines_at(code, offset, &count);
    g_assert_cmpuint(count, >, 0);
    g_assert_cmpstr(row->place.file, ==, file);
    g_assert_cmpuint(row->place.line, ==, line);
}

static void test_dump_in_pieces(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < 40; round++) {
        g_auto(runtime) r = runtime_new(round & 2 ? JIT_DUMP : JIT_STORED_DUMP, round & 1);
        put_story(&r, JITDUMP_BY_AGENT);
        while (r.flushed < output_size(&r.out))
            g_assert_true(flush_some(&r, 1 + below(chance, 1 + round * 3), NULL));

        g_assert_null(name_at(&r, 0x1000, 99));
        g_assert_cmpstr(name_at(&r, 0x100f, 199), ==, "a");
        g_assert_cmpuint(code_at(&r, 0x1000, 199)->line_count, ==, 0);
        g_assert_null(name_at(&r, 0x1010, 199));
        g_assert_cmpstr(name_at(&r, 0x1000, 200), ==, "b b.src:10:1");
        g_assert_null(name_at(&r, 0x1000, 300));
        g_assert_cmpstr(name_at(&r, 0x2000, 299), ==, "c");
        g_assert_null(name_at(&r, 0x3000, 400));

        const struct jit_code *code = code_at(&r, 0x2000, 300);
        g_assert_cmpuint(code->runtime_address, ==, 0x2000);
        g_assert_cmpmem(code->bytes, code->size, "bbbbbbbbbbbbbbbb", 16);
        assert_line(code, 3, "b.src", 10);
        assert_line(code, 15, "b.src", 11);

        size_t count;
        const struct jit_line *rows = jit_code_lines_at(code_at(&r, 0x3000, 399), 9, &count);
        g_assert_cmpuint(count, ==, 2);
        g_assert_cmpstr(rows[0].place.inlined, ==, "callee");
        g_assert_cmpuint(rows[1].place.line, ==, 6);
        g_assert_null(rows[1].place.inlined);
    }
}

static void test_completeness(void)
{
    g_auto(runtime) buffered = runtime_new(JIT_DUMP, false);
    put_header(&buffered, 0, 0);
    put_load(&buffered, 100, 0x1000, 16, 1, "a");
    flush(&buffered);
    g_assert_cmpuint(jit_log_complete_ns(buffered.log), ==, 100);
    end(&buffered, begin(&buffered, JITDUMP_CLOSE, 200));
    flush(&buffered);
    g_assert_cmpuint(jit_log_complete_ns(buffered.log), ==, UINT64_MAX);

    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    g_auto(runtime) agent = runtime_new(JIT_DUMP, false);
    put_header(&agent, JITDUMP_BY_AGENT, 0);
    flush(&agent);
    g_assert_cmpuint(jit_log_complete_ns(agent.log), >=, now_ns);

    g_auto(runtime) jvm = runtime_new(JIT_STORED_DUMP, false);
    put_header(&jvm, JITDUMP_BY_JVM_AGENT, 0);
    put_load(&jvm, 9 * NS_PER_SECOND, 0x1000, 16, 1, "late");
    flush(&jvm);
    g_assert_cmpstr(name_at(&jvm, 0x1000, 7 * NS_PER_SECOND), ==, "late");
    g_assert_null(name_at(&jvm, 0x1000, 7 * NS_PER_SECOND - 1));
    g_assert_cmpuint(jit_log_complete_ns(jvm.log), ==, 7 * NS_PER_SECOND);
}

static void test_clocks(void)
{
    struct jit_clock then = {0};
    jit_clock_set(&then);
    const uint64_t times[] = {then.now_ns, then.unix_ns, then.unix_ns / 1000, then.ticks};
    g_usleep(10000);

    for (size_t i = 0; i < G_N_ELEMENTS(times) && times[i] != 0; i++) {
        g_auto(runtime) r = runtime_new(JIT_DUMP, false);
        put_header(&r, 0, i == 3 ? JITDUMP_COUNTER_TIMES : 0);
        put_load(&r, times[i], 0x1000, 16, 1, "a");
        put_load(&r, UINT64_MAX / 3, 0x2000, 16, 2, "from the future");
        flush(&r);
        g_assert_null(name_at(&r, 0x1000, then.now_ns - NS_PER_MS));
        g_assert_cmpstr(name_at(&r, 0x1000, then.now_ns + NS_PER_MS), ==, "a");
        g_assert_nonnull(name_at(&r, 0x2000, then.now_ns + NS_PER_MS));
    }
}

/* The second row is on line 11 of `file`. */
static const struct v8_case {
    const char *path, *name, first[12], second[12], *file;
} v8_cases[] = {
    {"/jit/v8/sound", "JS:*f /a b/one.js:10:1", "/a b/one.js", "/a b/two.js", "/a b/two.js"},
    {"/jit/v8/module", "JS:*f file:///m.j:10:1", "file:///m.j", "file:///m.j", "/m.j"},
    {"/jit/v8/same", "LazyCompile:*f /a b/one.js:10", "/a b/one.js", "\xFF", "/a b/one.js"},
    {"/jit/v8/stray", "JS:*get f /a b/one.js:10:1", "\x81g\0\0t", "\x81g\0\0t", "/a b/one.js"},
    {"/jit/v8/other-stray", "JS:*f /a b/one.js:10:1", "\x81g\0\0t", "\x81g\0\0u", NULL},
    {"/jit/v8/inlined-first", "JS:*f /a b/one.js:7:1", "\x81g\0\0t", "\x81g\0\0t", NULL},
    {"/jit/v8/baseline", "JS:^f /a b/one.js:10:1", "/a b/one.js", "/a b/one.js", NULL},
};

static void test_v8(const void *data)
{
    const struct v8_case *row = data;
    g_auto(runtime) r = runtime_new(JIT_DUMP, false);
    put_header(&r, JITDUMP_BY_V8, 0);
    size_t record = begin(&r, JITDUMP_LINES, 1);
    PUT(&r, "88844", 0x1000, 2, 0x1040, 10, 1);
    output_bytes(&r.out, row->first, sizeof row->first);
    PUT(&r, "844", 0x1044, 11, 1);
    output_bytes(&r.out, row->second, g_str_equal(row->second, "\xFF") ? 2 : sizeof row->second);
    end(&r, record);
    put_load(&r, 1, 0x1000, 256, 1, row->name);
    flush(&r);

    if (row->file != NULL)
        assert_line(code_at(&r, 0x1000, 1), 4, row->file, 11);
    else
        g_assert_cmpuint(code_at(&r, 0x1000, 1)->line_count, ==, 0);
}

static void test_unwinding(void)
{
    for (int header_first = 0; header_first < 2; header_first++) {
        g_auto(runtime) r = runtime_new(JIT_DUMP, false);
        put_header(&r, 0, 0);
        put_unwinding(&r, header_first);
        put_load(&r, 1, 0x1000, 11, 1, "py::f");
        put_load(&r, 1, 0x1010, 11, 2, "py::g");
        put_move(&r, 2, 0x1000, 0x5000, 1);
        flush(&r);

        g_assert_cmpuint(cursor_left(&code_at(&r, 0x1010, 2)->eh_frame.bytes), ==, 0);
        g_autoptr(cfi_index) index = cfi_index_new(&code_at(&r, 0x5000, 2)->eh_frame, CFI_EH_FRAME);
        struct cfi_function function;
        g_assert_true(cfi_index_lookup(index, 0x5006, &function));
        g_assert_cmpuint(function.start, ==, 0x5000);
        g_assert_cmpuint(function.size, ==, 11);
    }
}

static void test_oprofile_dump(const void *name)
{
    struct jit_target target = jit_target_named(name);
    g_auto(runtime) r = runtime_new(JIT_STORED_DUMP, target.big_endian);
    put_oprofile_dump(&r, name);
    flush(&r);

    g_assert_cmpuint(jit_log_target(r.log).machine, ==, target.machine);
    const struct jit_code *code = code_at(&r, 0x1003, 1000 * NS_PER_SECOND);
    g_assert_cmpmem(code->bytes, code->size, "code", 4);
    assert_line(code, 3, "f.src", 12);
    g_assert_cmpuint(jit_log_load(r.log, 1).unloaded_ns, ==, 1002 * NS_PER_SECOND);
    g_assert_null(code_at(&r, 0x2000, UINT64_MAX)->bytes);
}

static void test_split_code_is_unloaded_whole(void)
{
    g_auto(runtime) r = runtime_new(JIT_STORED_DUMP, false);
    put_header(&r, JITDUMP_BY_AGENT, 0);
    put_load(&r, 100, 0x1000, 48, 1, "wide");
    put_load(&r, 200, 0x1010, 16, 2, "inner");
    PUT(&r, "4488", JITDUMP_UNLOAD, 24, 300, 0x1000);
    flush(&r);

    g_assert_cmpstr(name_at(&r, 0x1020, 299), ==, "wide");
    g_assert_null(name_at(&r, 0x1020, 300));
    g_assert_cmpstr(name_at(&r, 0x1010, 300), ==, "inner");
}

static void test_split_code_is_converted_once(void)
{
    enum { SIZE = 1 << 20, CUTS = 2 * (JIT_ELF_MAX / SIZE) };
    g_auto(runtime) r = runtime_new(JIT_STORED_DUMP, false);
    put_header(&r, JITDUMP_BY_AGENT, 0);
    put_load(&r, 1, SIZE, SIZE, 0, "wide");
    for (unsigned i = 1; i <= CUTS; i++)
        put_load(&r, 2, SIZE + 64 * i, 16, i, "inner");
    flush(&r);

    struct jit_conversion conversion = {0};
    g_autoptr(GBytes) elf = jit_convert(r.log, &conversion, NULL);
    g_assert_nonnull(elf);
    g_assert_cmpuint(conversion.kept, ==, 1 + CUTS);
    g_assert_cmpuint(g_bytes_get_size(elf), <, 2 * (size_t)SIZE);
}

static void test_lines_cannot_multiply_a_string(void)
{
    for (unsigned count = 100; count <= 10000; count *= 100) {
        g_auto(runtime) r = runtime_new(JIT_STORED_DUMP, false);
        put_header(&r, JITDUMP_BY_AGENT, 0);
        put_load(&r, 1, 0x1000, count, 1, "f");
        size_t record = begin(&r, JITDUMP_NESTED_LINES, 1);
        PUT(&r, "88", 0x1000, count);
        for (unsigned i = 0; i < count; i++)
            PUT(&r, "84444", 0x1000 + i, 1, 1 + i % 100, 0, 0);
        g_autofree char *path = g_strnfill(4000, 'a');
        output_string(&r.out, "");
        output_string(&r.out, path);
        end(&r, record);
        flush(&r);
        g_assert_cmpuint(code_at(&r, 0x1000, 1)->line_count, ==, count == 100 ? count : 0);
    }
}

static void test_dump_paths(void)
{
    g_assert_true(jit_is_dump_path("/a b/jit-12.dump"));
    g_assert_true(jit_is_dump_path("/jit-1.dump (deleted)"));
    g_assert_false(jit_is_dump_path("/jit-.dump"));
    g_assert_false(jit_is_dump_path("/jit-1.dump/libc.so"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/jit/dump/in-pieces", test_dump_in_pieces);
    g_test_add_func("/jit/dump/completeness", test_completeness);
    g_test_add_func("/jit/dump/clocks", test_clocks);
    for (size_t i = 0; i < G_N_ELEMENTS(v8_cases); i++)
        g_test_add_data_func(v8_cases[i].path, &v8_cases[i], test_v8);
    g_test_add_func("/jit/dump/unwinding", test_unwinding);
    g_test_add_func("/jit/dump/paths", test_dump_paths);
    g_test_add_data_func("/jit/oprofile/x86-64", "elf64-x86-64", test_oprofile_dump);
    g_test_add_data_func("/jit/oprofile/i386", "elf32-i386", test_oprofile_dump);
    g_test_add_data_func("/jit/oprofile/powerpc", "elf32-powerpc", test_oprofile_dump);
    g_test_add_func("/jit/dump/split-unloaded", test_split_code_is_unloaded_whole);
    g_test_add_func("/jit/dump/split-converted", test_split_code_is_converted_once);
    g_test_add_func("/jit/dump/shared-strings", test_lines_cannot_multiply_a_string);
    return g_test_run();
}
