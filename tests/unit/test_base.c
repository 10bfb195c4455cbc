#include "base/cursor.h"
#include "base/prefix_tree.h"
#include "base/short_name.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/timespan.h"
#include "unit.h"

static void test_cursor_reads_both_byte_orders(void)
{
    struct cursor cursor = cursor_over("\x01\x02\xff\xfe\xe5\x8e\x26\x7f", 8);
    g_assert_cmphex(cursor_u16(&cursor), ==, 0x0201);
    cursor.big_endian = true;
    g_assert_cmpint(cursor_int(&cursor, 2), ==, -2);
    g_assert_cmpuint(cursor_uleb(&cursor), ==, 624485);
    g_assert_cmpint(cursor_sleb(&cursor), ==, -1);
    g_assert_false(cursor.failed);
    g_assert_cmpuint(cursor_u8(&cursor), ==, 0);
    g_assert_true(cursor.failed);
}

static void test_cursor_stays_in_bounds(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 5000; round++) {
        size_t size = 1 + below(chance, 24);
        g_autofree uint8_t *bytes = g_malloc0(size);
        mutate(chance, bytes, size, 30);

        struct cursor cursor = cursor_over(bytes, size);
        while (!cursor.failed) {
            cursor_uleb(&cursor);
            cursor_string(&cursor);
            struct cursor part = cursor_take(&cursor, any_number(chance) >> 3);
            cursor_u64(&part);
            g_assert_true(part.at <= part.end && part.end <= bytes + size);
        }
        cursor_seek(&cursor, 0);
        g_assert_null(cursor_bytes(&cursor, 1));
    }
}

static int by_key_then_place(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return COMPARE(a[0], b[0]) ?: COMPARE(a[1], b[1]);
}

static void test_sorting_is_stable(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 500; round++) {
        g_autoptr(GArray) pairs = ARRAY_NEW(uint64_t[2]);
        uint64_t mask = any_number(chance) << below(chance, 64);
        for (uint64_t place = 0, count = 1 + below(chance, 200); place < count; place++)
            g_array_append_vals(pairs, (uint64_t[]){~any_number(chance) & mask, place}, 1);

        g_autoptr(GArray) expected = g_array_copy(pairs);
        g_array_sort(expected, by_key_then_place);
        array_sort_by_first_word(pairs);
        size_t size = pairs->len * sizeof(uint64_t[2]);
        g_assert_cmpmem(pairs->data, size, expected->data, size);
    }
}

static void test_idmap_agrees_with_an_array(void)
{
    enum { SIDE = 200 };
    static uint32_t model[SIDE][SIDE];
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_auto(idmap) map = {0};

    for (uint32_t value = 1; value < 100000; value++) {
        unsigned wide = below(chance, SIDE), narrow = below(chance, SIDE);
        uint32_t *slot = idmap_slot(&map, (uint64_t)wide << 40, narrow);
        g_assert_cmpuint(*slot, ==, model[wide][narrow]);
        *slot = model[wide][narrow] = value;
    }
}

static void test_prefix_tree_numbers_each_child_once(void)
{
    enum { ROOTS = 3, NODES = 3000, LABELS = 3 };
    static uint32_t model[NODES][LABELS];
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_auto(prefix_tree) tree = prefix_tree_make(ROOTS);

    for (uint32_t node = 0; tree.nodes->len < NODES;) {
        uint32_t parent = below(chance, 8) == 0 ? below(chance, ROOTS) : node;
        uint32_t label = below(chance, LABELS), *expected = &model[parent][label];
        *expected = *expected ?: tree.nodes->len;
        node = prefix_tree_child(&tree, parent, label);
        g_assert_cmpuint(node, ==, *expected);
        g_assert_cmpuint(prefix_tree_node(&tree, node).parent, ==, parent);
    }
}

static void test_printable_text(void)
{
    g_autofree char *text = text_printable("\xc3\xa9\xe9\n\x1b\xc2\x9b");
    g_assert_cmpstr(text, ==, "\xc3\xa9\\xe9\\x0a\\x1b\\xc2\\x9b");
}

static void test_shell_words_survive_a_shell(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 2000; round++) {
        char word[6] = "";
        for (size_t i = below(chance, sizeof word); i-- > 0;)
            word[i] = "a '\"\\$#\n*"[below(chance, 9)];
        char *argv[] = {"run", word, NULL};
        g_autofree char *line = text_shell_command(argv);
        g_auto(GStrv) parsed = NULL;
        g_assert_true(g_shell_parse_argv(line, NULL, &parsed, NULL));
        g_assert_cmpstrv(parsed, argv);
    }
}

static void test_bytes_have_three_digits(void)
{
    static const struct {
        double bytes;
        const char *text;
    } cases[] = {{0, "0 B"},        {999, "999 B"},          {999.5, "1.00 kB"},
                 {9996, "10.0 kB"}, {99960, "100 kB"},       {999600, "1.00 MB"},
                 {-0.4, "0 B"},     {-40123456, "-40.1 MB"}, {5e18, "5000 PB"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct number_text written = text_bytes(cases[i].bytes);
        g_assert_cmpstr(written.text, ==, cases[i].text);
    }
}

static void test_fitted_text_fits(void)
{
    static const char *const pieces[] = {
        "a", "<", ">", "(", ")", "operator<", "\t", "\x1b", "\xe6\xbc\xa2", "\xff"};
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (unsigned count = below(chance, 30); count > 0; count--)
            g_string_append(text, pieces[below(chance, G_N_ELEMENTS(pieces))]);

        unsigned room = 1 + below(chance, 30);
        g_autofree char *fitted = terminal_fit(text->str, below(chance, TEXT_CODE + 1), room);
        g_assert_true(g_utf8_validate(fitted, -1, NULL));
        g_assert_null(strpbrk(fitted, "\t\x1b"));
        g_assert_cmpuint(terminal_columns(fitted), <=, room);
    }
}

static void test_lists(void)
{
    g_auto(GStrv) items = text_split_list("f(a\\,b),,c,");
    g_assert_cmpstrv(items, ((const char *[]){"f(a,b)", "c", NULL}));
}

enum { OPEN = INT_MAX, REFUSED = INT_MIN };

/* It is 04:00. */
static const struct window {
    const char *path, *since, *until;
    int since_minutes_ago, until_minutes_ago;
} windows[] = {
    {"/window/ago", "1.5h", NULL, 90, OPEN},
    {"/window/earlier-today", NULL, "3:10", OPEN, 50},
    {"/window/yesterday", "04:01", "04:02", 1439, 1438},
    {"/window/over-midnight", "23:00", "01:00", 300, 180},
    {"/window/ends-later-today", "03:50", "04:10", 10, -10},
    {"/window/local-date", "2030-01-31", NULL, 240, OPEN},
    {"/window/other-zone", "2030-01-31T01:00Z", NULL, 60, OPEN},
    {"/window/bare-number", "2030", NULL, REFUSED, REFUSED},
    {"/window/negative", NULL, "-5m", OPEN, 5},
    {"/window/no-such-hour", "25:00", NULL, REFUSED, REFUSED},
};

static int minutes_before(GDateTime *now, uint64_t unix_ns, uint64_t open_ns)
{
    int64_t seconds = g_date_time_to_unix(now) - (int64_t)(unix_ns / NS_PER_SECOND);
    return unix_ns == open_ns ? OPEN : (int)(seconds / 60);
}

static void test_window(const void *data)
{
    const struct window *row = data;
    g_autoptr(GDateTime) now = g_date_time_new_from_iso8601("2030-01-31T04:00:00+02:00", NULL);
    uint64_t since_ns, until_ns;
    bool is_taken = timespan_parse_window(row->since, row->until, now, &since_ns, &until_ns, NULL);
    g_assert_cmpint(is_taken, ==, row->since_minutes_ago != REFUSED);
    if (is_taken) {
        g_assert_cmpint(minutes_before(now, since_ns, 0), ==, row->since_minutes_ago);
        g_assert_cmpint(minutes_before(now, until_ns, UINT64_MAX), ==, row->until_minutes_ago);
    }
}

static void test_only_a_compilers_suffixes_are_clones(void)
{
    static const char *const names[][2] = {
        {"f.isra.0", "f"},
        {"f.constprop.12.part.3.cold", "f"},
        {"f.llvm.8816", "f"},
        {"f(int) [clone .isra.0] [clone .cold]", "f(int)"},
        {"main.coldStart", "main.coldStart"},
        {"main.cold.func1", "main.cold.func1"},
        {"org.llvm.Parser.run", "org.llvm.Parser.run"},
        {"mime.part.Read", "mime.part.Read"},
        {"main.part", "main.part"},
        {".cold", ".cold"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *bare = g_strndup(names[i][0], short_name_uncloned_length(names[i][0]));
        g_assert_cmpstr(bare, ==, names[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cursor/byte-orders", test_cursor_reads_both_byte_orders);
    g_test_add_func("/cursor/bounds", test_cursor_stays_in_bounds);
    g_test_add_func("/array/sort", test_sorting_is_stable);
    g_test_add_func("/idmap/model", test_idmap_agrees_with_an_array);
    g_test_add_func("/prefix-tree/model", test_prefix_tree_numbers_each_child_once);
    g_test_add_func("/text/printable", test_printable_text);
    g_test_add_func("/text/shell", test_shell_words_survive_a_shell);
    g_test_add_func("/text/bytes", test_bytes_have_three_digits);
    g_test_add_func("/text/fitted", test_fitted_text_fits);
    g_test_add_func("/text/clones", test_only_a_compilers_suffixes_are_clones);
    g_test_add_func("/text/lists", test_lists);
    for (size_t i = 0; i < G_N_ELEMENTS(windows); i++)
        g_test_add_data_func(windows[i].path, &windows[i], test_window);
    return g_test_run();
}
