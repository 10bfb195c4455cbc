/* The table of a process's functions, and the offsets that stand for them in a session. */
#include "runtime/functions.h"

#include "session/record.h"
#include "unit.h"

static const struct runtime_function *get(runtime_functions *table, const char *name,
                                          const char *file, uint32_t first_line, bool is_library)
{
    g_autofree char *borrowed_name = g_strdup(name), *borrowed_file = g_strdup(file);
    struct runtime_function wanted = {
        .name = borrowed_name,
        .file = borrowed_file,
        .first_line = first_line,
        .flags = is_library ? IMAGE_IS_LIBRARY : 0,
    };
    return runtime_functions_get(table, &wanted);
}

static void test_each_is_stored_once(void)
{
    g_autoptr(runtime_functions) table = runtime_functions_new(0);
    const struct runtime_function *first = get(table, "f", "a.py", 3, false);
    g_assert_true(get(table, "f", "a.py", 3, false) == first);
    g_assert_true(get(table, "g", "a.py", 3, false) != first);
    g_assert_true(get(table, "f", "b.py", 3, false) != first);
    g_assert_true(get(table, "f", "a.py", 4, false) != first);
    g_assert_true(get(table, "f", "a.py", 3, true) != first);

    g_assert_cmpstr(first->name, ==, "f");
    g_assert_cmpstr(first->file, ==, "a.py");
    g_assert_cmpuint(first->first_line, ==, 3);
}

static void test_processes_agree(void)
{
    g_autoptr(runtime_functions) one = runtime_functions_new(0), other = runtime_functions_new(0);
    get(other, "g", "b.py", 1, false);
    const struct runtime_function *ours = get(one, "f", "a.py", 3, false);
    const struct runtime_function *theirs = get(other, "f", "a.py", 3, false);
    g_assert_cmphex(ours->start, ==, theirs->start);
    g_assert_true(ours->file == theirs->file);
}

/* Generated code has many functions whose names and lines differ only a little. */
static void test_functions_of_a_file_do_not_overlap(void)
{
    enum { NAMES = 100, LINES = 200 };
    g_autoptr(runtime_functions) table = runtime_functions_new(0);
    g_autoptr(GHashTable) starts = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < NAMES * LINES; i++) {
        g_autofree char *name = g_strdup_printf("%u", i / LINES);
        const struct runtime_function *function = get(table, name, "a.py", i % LINES, false);
        g_assert_cmphex(function->start % SESSION_SOURCE_FUNCTION_SIZE, ==, 0);
        g_assert_cmphex(function->start, <=, INT64_MAX);
        g_assert_true(g_hash_table_add(starts, (void *)&function->start));
    }
}

static void test_offsets(void)
{
    enum { LINE_MAX_KEPT = (1 << SESSION_SOURCE_LINE_BITS) - 1 };
    uint64_t start = 5 * SESSION_SOURCE_FUNCTION_SIZE;
    for (unsigned execution = EXECUTION_INTERPRETED; execution <= EXECUTION_STUB; execution++) {
        uint64_t last = session_source_offset(start, execution, LINE_MAX_KEPT);
        g_assert_cmphex(last - start, <, SESSION_SOURCE_FUNCTION_SIZE);
        g_assert_cmpuint(session_source_line(last), ==, LINE_MAX_KEPT);
        g_assert_cmpuint(session_source_execution(last), ==, execution);
        g_assert_cmphex(session_source_offset(start, execution, LINE_MAX_KEPT + 2), ==,
                        session_source_offset(start, execution, 0));
    }
}

static void test_full_table_keeps_what_it_has(void)
{
    enum { TRIES_MAX = 1 << 15 }; /* 128 MiB of names */
    g_autoptr(runtime_functions) table = runtime_functions_new(0);
    g_autofree char *name = g_strnfill(RUNTIME_TEXT_MAX, 'f');
    const struct runtime_function *first = get(table, name, "a.py", 0, false);
    uint32_t count = 1;
    while (count < TRIES_MAX && get(table, name, "a.py", count, false) != NULL)
        count++;
    g_assert_cmpuint(count, <, TRIES_MAX);
    g_assert_true(get(table, name, "a.py", 0, false) == first);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/functions/stored-once", test_each_is_stored_once);
    g_test_add_func("/functions/processes-agree", test_processes_agree);
    g_test_add_func("/functions/no-overlap", test_functions_of_a_file_do_not_overlap);
    g_test_add_func("/functions/offsets", test_offsets);
    g_test_add_func("/functions/full", test_full_table_keeps_what_it_has);
    return g_test_run();
}
