/* Maps; and logs of any kind that are rewritten, huge or damaged. */
#include "jit_runtime.h"

#include "image/cfi.h"
#include "jit/elf_writer.h"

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
    assert_sound_lines(code);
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

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++)
        g_test_add_data_func(dialects[i].path, &dialects[i], test_dialect);
    g_test_add_func("/jit/rewritten", test_rewritten);
    g_test_add_func("/jit/huge", test_huge);
    g_test_add_func("/jit/splinters", test_splinters);
    g_test_add_func("/jit/mutations", test_mutations);
    return g_test_run();
}
