#include "unit.h"

#include "base/file.h"
#include "base/timespan.h"
#include "image/binary.h"
#include "jit/clock.h"
#include "jit/elf_writer.h"
#include "jit/jitdump.h"
#include "jit/log.h"
#include "jit/output.h"
#include "jit/timeline.h"

#include <sys/mman.h>

#define ALL_PARTS (JIT_BYTES | JIT_LINES | JIT_EH_FRAME)

/* A file that a runtime writes, and the log that reads it. */
typedef struct {
    struct output out;
    size_t flushed;
    int fd;
    jit_log *log;
} runtime;

static runtime runtime_new(enum jit_log_kind kind, bool big_endian)
{
    int fd = memfd_create("log", 0);
    return (runtime){output_new((struct jit_target){EM_X86_64, 8, big_endian}), 0, fd,
                     jit_log_new(dup(fd), kind, "the file")};
}

static void runtime_clear(runtime *r)
{
    output_clear(&r->out);
    close(r->fd);
    jit_log_free(r->log);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(runtime, runtime_clear)

static bool flush_some(runtime *r, size_t size, GError **error)
{
    size = MIN(size, output_size(&r->out) - r->flushed);
    g_assert_true(file_write_all(r->fd, r->out.bytes->str + r->flushed, size));
    r->flushed += size;
    return jit_log_poll(r->log, error);
}

static void flush(runtime *r)
{
    g_assert_true(flush_some(r, SIZE_MAX, NULL));
}

/* Appends integers, each of as many bytes as its digit in `sizes`. */
#define PUT(r, sizes, ...) put(r, sizes, (const uint64_t[]){__VA_ARGS__})
static void put(runtime *r, const char *sizes, const uint64_t *values)
{
    for (; *sizes != '\0'; sizes++)
        output_uint(&r->out, *values++, (unsigned)(*sizes - '0'));
}

static void put_header(runtime *r, uint32_t writer, uint64_t flags)
{
    PUT(r, "44444488", JITDUMP_MAGIC, 1, 40, EM_X86_64, writer, 1, 0, flags);
}

static size_t begin(runtime *r, uint32_t type, uint64_t time)
{
    PUT(r, "448", type, 0, time);
    return output_size(&r->out) - 16;
}

static void end(runtime *r, size_t record)
{
    output_patch(&r->out, record + 4, output_size(&r->out) - record, 4);
}

/* Every byte of the code is the first of the name. */
static void put_load(runtime *r, uint64_t time, uint64_t address, uint64_t size, uint64_t index,
                     const char *name)
{
    size_t record = begin(r, JITDUMP_LOAD, time);
    PUT(r, "448888", 1, 1, address, address, size, index);
    output_string(&r->out, name);
    output_reserve(&r->out, index % 5);
    while (size-- > 0)
        PUT(r, "1", (uint8_t)name[0]);
    end(r, record);
}

static void put_move(runtime *r, uint64_t time, uint64_t from, uint64_t to, uint64_t index)
{
    PUT(r, "4484488888", JITDUMP_MOVE, 64, time, 1, 1, to, from, to, 16, index);
}

/* Lines 10 and 11, at offsets 0 and 4. */
static void put_lines(runtime *r, uint64_t address, const char *file)
{
    size_t record = begin(r, JITDUMP_LINES, 1);
    PUT(r, "88844", address, 2, address, 10, 0);
    output_string(&r->out, file);
    PUT(r, "844", address + 4, 11, 0);
    output_string(&r->out, "\xFF");
    output_reserve(&r->out, 3);
    end(r, record);
}

static void put_nested_lines(runtime *r, uint64_t address)
{
    size_t record = begin(r, JITDUMP_NESTED_LINES, 1);
    PUT(r, "88", address, 3);
    PUT(r, "844448444484444", address, 5, 1, 0, 0, address + 2, 70, 3, 5, 0, address + 2, 6, 1, 0,
        0);
    output_bytes(&r->out, "\0a\0b\0callee", 12);
    end(r, record);
}

/* What CPython 3.13 writes for its trampoline of 11 bytes. */
static void put_unwinding(runtime *r, bool header_first)
{
    uint8_t frame[] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0\x14\0\0\0\x1c\0"
                      "\0\0\xd0\xff\xff\xff\x0b\0\0\0\0\x44\x0e\x10\x46\x0e\x08";
    const uint8_t header[20] = {1, 0x1b, 3, 0x3b};
    frame[32] -= header_first ? sizeof header : 0;
    size_t record = begin(r, JITDUMP_UNWINDING, 1);
    PUT(r, "888", sizeof frame + sizeof header, sizeof header, 80);
    output_bytes(&r->out, header, header_first ? sizeof header : 0);
    output_bytes(&r->out, frame, sizeof frame);
    output_bytes(&r->out, header, header_first ? 0 : sizeof header);
    end(r, record);
}

static const struct jit_code *code_at(runtime *r, uint64_t address, uint64_t time)
{
    uint32_t number = jit_log_find(r->log, address, time);
    return number != 0 ? jit_log_fetch(r->log, number, ALL_PARTS) : NULL;
}

static const char *name_at(runtime *r, uint64_t address, uint64_t time)
{
    const struct jit_code *code = code_at(r, address, time);
    return code != NULL ? code->name : NULL;
}

static void assert_line(const struct jit_code *code, uint64_t offset, const char *file,
                        uint32_t line)
{
    size_t count;
    const struct jit_line *row = jit_code_lines_at(code, offset, &count);
    g_assert_cmpuint(count, >, 0);
    g_assert_cmpstr(row->place.file, ==, file);
    g_assert_cmpuint(row->place.line, ==, line);
}

static void test_timeline_against_a_grid(void)
{
    enum { ADDRESSES = 96, TIMES = 60 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < 90; round++) {
        const uint64_t bases[] = {0, UINT64_MAX - ADDRESSES, any_number(chance) / 2};
        uint64_t base = bases[round % 3];
        uint32_t grid[TIMES][ADDRESSES], now[ADDRESSES] = {0}, holder = 0;
        g_autoptr(timeline) holders = timeline_new();

        for (unsigned time = 0; time < TIMES; time++) {
            for (unsigned changes = below(chance, 4); changes > 0; changes--) {
                unsigned start = below(chance, ADDRESSES), size = below(chance, 1 << round % 8);
                unsigned stop = MIN(start + size, ADDRESSES);
                uint32_t next = ++holder;
                if (now[start] != 0 && below(chance, 4) == 0) {
                    timeline_release(holders, base + start, now[start], time);
                    for (stop = start; stop < ADDRESSES && now[stop] == now[start];)
                        stop++;
                    while (start > 0 && now[start - 1] == now[start])
                        start--;
                    next = 0;
                } else {
                    timeline_give(holders, (struct timeline_range){base + start, base + stop, next},
                                  time);
                }
                while (start < stop)
                    now[start++] = next;
            }
            memcpy(grid[time], now, sizeof now);
        }
        for (unsigned i = 0; i < TIMES * ADDRESSES; i++)
            g_assert_cmpuint(timeline_holder(holders, base + i % ADDRESSES, i / ADDRESSES), ==,
                             grid[i / ADDRESSES][i % ADDRESSES]);
    }
}

static void put_story(runtime *r, uint32_t writer)
{
    put_header(r, writer, 0);
    put_load(r, 100, 0x1000, 16, 1, "a");
    put_lines(r, 0x1000, "b.src");
    put_unwinding(r, false);
    put_load(r, 200, 0x1000, 16, 2, "b b.src:10:1");
    put_load(r, 190, 0x2000, 16, 3, "c");
    put_nested_lines(r, 0x2000);
    end(r, begin(r, 77, UINT64_MAX));
    put_move(r, 300, 0x1000, 0x2000, 2);
    put_move(r, 300, 0x2000, 0x3000, 3);
    PUT(r, "4488", JITDUMP_UNLOAD, 24, 400, 0x3000);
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
    output_bytes(&r.out, row->second, sizeof row->second);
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

static void put_oprofile_dump(runtime *r, const char *target)
{
    PUT(r, "44444", 0x4F74496A, 1, 48, 8, 8);
    output_reserve(&r->out, g_str_equal(target, "elf32-i386") ? 8 : 12);
    output_string(&r->out, target);
    output_reserve(&r->out, 48 - output_size(&r->out));

    size_t record = begin(r, 0, 1000);
    PUT(r, "8844", 0x1000, 0x7000, 4, 0xdead);
    output_bytes(&r->out, "f\0codeXX", 8);
    end(r, record);
    record = begin(r, 3, 1000);
    PUT(r, "844", 0x7000, 1, 0xdead);
    output_uint(&r->out, 0x1002, jit_target_named(target).word_size);
    PUT(r, "4", 12);
    output_string(&r->out, "f.src");
    end(r, record);
    record = begin(r, 0, 1001);
    PUT(r, "8844", 0x2000, 0, 4, 0);
    output_bytes(&r->out, "g\0XXXXXX", 8);
    end(r, record);
    PUT(r, "4488", 1, 24, 1002, 0x1000);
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

static const struct dialect {
    const char *path, *text, *name; /* at 0x1008 */
} dialects[] = {
    {"/jit/map/jvm", "0x0000000000001000 0x0000000000000010 void A.b(int, int)\n",
     "void A.b(int, int)"},
    {"/jit/map/windows", "\xEF\xBB\xBF 1000\t1A caf\xE9 \r\n", "caf\xE9"},
    {"/jit/map/later-wins", "1000 10 old\n1004 8 new\n", "new"},
    {"/jit/map/remainder", "1000 10 old\n1000 8 new\n", "old"},
    {"/jit/map/junk", "junk\n\n1000 10 good\n1000 zz a\n1000 10\n1000 0 b\n-1 10 c\n", "good"},
    {"/jit/map/overflow", "10000000000001000 10 a\n1000 ffffffffffffffff b\n", NULL},
    {"/jit/map/no-newline", "1000 10 last", "last"},
    {"/jit/map/torn-name", "1000 10 whole\n1000 10 wh", "whole"},
    {"/jit/map/torn-size", "1000 1", NULL},
};

static void test_dialect(const void *data)
{
    const struct dialect *row = data;
    g_auto(runtime) r = runtime_new(JIT_MAP, false);
    g_string_append(r.out.bytes, row->text);
    while (r.flushed < output_size(&r.out))
        g_assert_true(flush_some(&r, 1, NULL));
    g_assert_true(jit_log_finish(r.log, NULL));
    g_assert_cmpstr(name_at(&r, 0x1008, 0), ==, row->name);
}

static void overwrite(runtime *r)
{
    g_assert_cmpint(ftruncate(r->fd, 0), ==, 0);
    lseek(r->fd, 0, SEEK_SET);
    g_assert_true(file_write_all(r->fd, r->out.bytes->str, output_size(&r->out)));
}

static void test_rewritten(void)
{
    g_auto(runtime) map = runtime_new(JIT_MAP, false);
    g_string_assign(map.out.bytes, "1000 10 a\n");
    flush(&map);
    g_string_assign(map.out.bytes, "2000 10 b\n3000 10 c\n");
    overwrite(&map);
    g_assert_null(name_at(&map, 0x1000, 0));
    g_assert_true(jit_log_poll(map.log, NULL));
    g_assert_cmpuint(jit_log_find(map.log, 0x1000, 0), ==, 0);
    g_assert_cmpstr(name_at(&map, 0x2000, 0), ==, "b");

    g_auto(runtime) dump = runtime_new(JIT_DUMP, false);
    put_header(&dump, 0, 0);
    put_load(&dump, 1, 0x1000, 16, 1, "a");
    flush(&dump);
    g_string_truncate(dump.out.bytes, sizeof(struct jitdump_header));
    put_load(&dump, 2, 0x1000, 16, 1, "another");
    overwrite(&dump);
    g_assert_null(name_at(&dump, 0x1000, 1));
    g_assert_false(jit_log_poll(dump.log, NULL));
    g_assert_true(jit_log_poll(dump.log, NULL));
}

static void test_huge(void)
{
    g_autofree char *name = g_strnfill(3 * SYMBOL_NAME_MAX, 'n');
    for (enum jit_log_kind kind = JIT_MAP; kind <= JIT_DUMP; kind++) {
        g_auto(runtime) r = runtime_new(kind, false);
        if (kind == JIT_MAP) {
            g_string_printf(r.out.bytes, "1000 10 %s\n", name);
        } else {
            put_header(&r, 0, 0);
            put_load(&r, 1, 0x1000, 16, 1, name);
        }
        flush(&r);
        g_assert_cmpint(ftruncate(r.fd, INT64_C(1) << 40), ==, 0);

        g_autoptr(GError) error = NULL;
        g_assert_false(jit_log_poll(r.log, &error));
        g_assert_error(error, OPSIS_ERROR, ERROR_MALFORMED);
        g_assert_cmpuint(SYMBOL_NAME_MAX - strlen(name_at(&r, 0x1000, 1)), <, 16);
    }
}

/* Each load splits the one before it, which triples what there is to remember. */
static void test_splinters(void)
{
    g_auto(runtime) r = runtime_new(JIT_STORED_DUMP, false);
    put_header(&r, 0, 0);
    for (uint64_t i = 1; i <= JIT_LOADS_MAX / 2; i++)
        PUT(&r, "448448888", JITDUMP_LOAD, 56, i, 1, 1, i, i, UINT32_MAX - 2 * i, i);
    g_assert_false(flush_some(&r, SIZE_MAX, NULL));
    g_assert_cmpuint(jit_log_count(r.log), <=, JIT_LOADS_MAX / 3 + 2);
    g_assert_cmpuint(jit_log_find(r.log, 5000, 1234), ==, 1234);
}

static void assert_keeps_the_rules(const struct jit_code *code)
{
    for (size_t i = 0; i < code->line_count; i++) {
        const struct jit_line *row = &code->lines[i];
        uint64_t next = i + 1 < code->line_count ? row[1].offset : code->size;
        g_assert_cmpuint(row->offset, <, code->size);
        g_assert_cmpuint(row->offset, <=, next);
        g_assert_cmpint(row->place.inlined != NULL, ==, row->offset == next);
    }
    g_autoptr(GBytes) elf = jit_elf_write(jit_target_named("x86_64"), code, 1, NULL);
    g_assert_nonnull(elf);
    cfi_index_free(cfi_index_new(&code->eh_frame, CFI_EH_FRAME));
}

static void test_mutations(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned fetched = 0, refused = 0;
    for (unsigned round = 0; round < 6000; round++) {
        g_auto(runtime) r = runtime_new(round % 3, round & 1);
        if (round % 3 == JIT_MAP)
            g_string_assign(r.out.bytes, "1000 10 a\n0x1008 0x20 b c\r\n2000 8 d");
        else if (below(chance, 3) == 0)
            put_oprofile_dump(&r, "elf64-x86-64");
        else
            put_story(&r, below(chance, 3) == 0 ? JITDUMP_BY_V8 : JITDUMP_BY_AGENT);
        mutate(chance, r.out.bytes->str, output_size(&r.out), below(chance, 8));
        refused += !flush_some(&r, SIZE_MAX, NULL) || !jit_log_finish(r.log, NULL);

        /* What is fetched need not be what was scanned. */
        mutate(chance, r.out.bytes->str, output_size(&r.out), below(chance, 3));
        overwrite(&r);
        for (uint32_t number = 1; number <= jit_log_count(r.log); number++) {
            const struct jit_code *code = jit_log_fetch(r.log, number, ALL_PARTS);
            if (code != NULL)
                assert_keeps_the_rules(code);
            fetched += code != NULL;
        }
    }
    g_assert_cmpuint(fetched, >, 6000);
    g_assert_cmpuint(refused, >, 100);
}

static void assert_places(binary *file, const struct jit_code *code, uint64_t offset)
{
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    line_table_lookup(binary_lines(file), code->runtime_address + offset, places);
    size_t count;
    const struct jit_line *row = jit_code_lines_at(code, offset, &count);
    g_assert_cmpuint(places->len, ==, count);
    for (size_t i = 0; i < count; i++) {
        struct source_place place = g_array_index(places, struct source_place, i);
        g_assert_cmpstr(place.file, ==, row[i].place.file);
        g_assert_cmpuint(place.line, ==, row[i].place.line);
        g_assert_cmpstr(place.inlined, ==, row[i].place.inlined);
    }
}

/* libelf and libdw must find in the file all that went into it. */
static void test_elf(const void *architecture)
{
    enum { COUNT = 50, SIZE = 64 };
    static const char *const words[] = {"/a", "/b c", "/d", NULL};
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    struct jit_code functions[COUNT];
    uint8_t bytes[SIZE + COUNT] = {0};
    mutate(chance, bytes, sizeof bytes, 200);

    for (uint64_t i = 0, address = 0x1000; i < COUNT; address += functions[i++].size) {
        GArray *rows = ARRAY_NEW(struct jit_line);
        g_ptr_array_add(tables, rows);
        for (unsigned left = below(chance, 60); left > 0; left--) {
            struct jit_line row = {
                below(chance, 16) * 4,
                {words[below(chance, 2)], 1 + 900 * below(chance, 2), words[1 + below(chance, 3)]}};
            g_array_append_val(rows, row);
        }
        address += below(chance, 3) * 2500;
        functions[i] = (struct jit_code){address, 1 + below(chance, SIZE), words[i % 3],
                                         .bytes = i % 7 != 0 ? bytes + i : NULL};
        jit_lines_normalize(rows, functions[i].size);
        functions[i].lines = (void *)rows->data;
        functions[i].line_count = rows->len;
    }

    struct jit_target target = jit_target_named(architecture);
    g_autoptr(GBytes) elf = jit_elf_write(target, functions, COUNT, NULL);
    g_autofree char *path = scratch_file();
    write_file(path, g_bytes_get_data(elf, NULL), g_bytes_get_size(elf));
    g_autoptr(binary) file = binary_new(elf_file_open(path, NULL), path);
    g_assert_cmpuint(elf_file_facts(binary_file(file))->header.e_machine, ==, target.machine);

    for (const struct jit_code *code = functions; code < functions + COUNT; code++) {
        struct symbol symbol;
        uint8_t read[SIZE];
        g_assert_true(binary_function_at(file, code->runtime_address + code->size - 1, &symbol));
        g_assert_cmpstr(symbol.name, ==, code->name);
        g_assert_cmpint(elf_file_read_code(binary_file(file), symbol.start, read, symbol.size), ==,
                        code->bytes != NULL);
        if (code->bytes != NULL)
            g_assert_cmpmem(read, symbol.size, code->bytes, code->size);
        for (uint64_t offset = 0; offset < code->size; offset++)
            assert_places(file, code, offset);
    }
    g_unlink(path);

    functions[1].runtime_address = functions[0].runtime_address;
    g_assert_null(jit_elf_write(target, functions, COUNT, NULL));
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
    g_test_add_func("/jit/timeline", test_timeline_against_a_grid);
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
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++)
        g_test_add_data_func(dialects[i].path, &dialects[i], test_dialect);
    g_test_add_func("/jit/rewritten", test_rewritten);
    g_test_add_func("/jit/huge", test_huge);
    g_test_add_func("/jit/splinters", test_splinters);
    g_test_add_func("/jit/mutations", test_mutations);
    g_test_add_data_func("/jit/elf/x86-64", "x86_64", test_elf);
    g_test_add_data_func("/jit/elf/i386", "i686", test_elf);
    g_test_add_data_func("/jit/elf/ppc64", "ppc64", test_elf);
    return g_test_run();
}
