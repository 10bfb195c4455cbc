/* Which segments the limits delete, and from when a limit without a unit applies. */
#include "unit.h"

#include "base/timespan.h"
#include "daemon/bare_limits.h"

#include <fcntl.h>

enum { SEGMENTS = 5, SEGMENT_BYTES = 1000, NOW = 60, NO_LIMIT = 1000000 };

/* Segment N was last written at 10 * N seconds. All times here are in seconds. */
static const struct sweep {
    const char *path;
    uint64_t age, age_from, bytes, bytes_from;
    const char *deleted; /* each segment's number, with a for age or s for size */
} sweeps[] = {
    {.path = "/retention/age", .age = 25, .bytes = NO_LIMIT, .deleted = "1a2a3a"},
    {.path = "/retention/size", .age = NO_LIMIT, .bytes = 3000, .deleted = "1s2s"},
    {.path = "/retention/both", .age = 45, .bytes = 3000, .deleted = "1a2s"},
    {.path = "/retention/age-spares-earlier",
     .age = 15,
     .age_from = 25,
     .bytes = NO_LIMIT,
     .deleted = "3a4a"},
    {.path = "/retention/size-spares-earlier",
     .age = NO_LIMIT,
     .bytes = 1000,
     .bytes_from = 25,
     .deleted = "3s4s"},
    {.path = "/retention/other-limit-holds",
     .age = 15,
     .age_from = 25,
     .bytes = 2000,
     .deleted = "1s3a4a"},
};

static char *segment_path(const char *directory, int number)
{
    return g_strdup_printf("%s/samples/current/%d.opsis", directory, number);
}

static void note_deletion(void *text, const struct retention_deletion *deletion)
{
    g_assert_cmpuint(deletion->bytes, ==, SEGMENT_BYTES);
    g_string_append_printf(text, "%c%c", deletion->name[0], deletion->is_for_age ? 'a' : 's');
}

static void test_sweep(const void *data)
{
    const struct sweep *row = data;
    g_autofree char *directory = g_dir_make_tmp("opsis-unit-XXXXXX", NULL);
    g_autofree char *session = g_build_filename(directory, "samples/current", NULL);
    g_mkdir_with_parents(session, 0700);
    for (int number = 1; number <= SEGMENTS; number++) {
        g_autofree char *path = segment_path(directory, number);
        write_file(path, (char[SEGMENT_BYTES]){0}, SEGMENT_BYTES);
        struct timespec time = {.tv_sec = 10L * number};
        g_assert_cmpint(utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0), ==, 0);
    }

    g_autoptr(GString) deleted = g_string_new(NULL);
    struct retention retention = {
        .directory = directory,
        .limits =
            {
                .bytes = row->bytes,
                .age_ns = row->age * NS_PER_SECOND,
                .bytes_from_ns = row->bytes_from * NS_PER_SECOND,
                .age_from_ns = row->age_from * NS_PER_SECOND,
            },
        .report = note_deletion,
        .context = deleted,
    };
    retention_enforce(&retention, NOW * NS_PER_SECOND);
    g_assert_cmpstr(deleted->str, ==, row->deleted);
    for (int number = 1; number <= SEGMENTS; number++) {
        g_autofree char *path = segment_path(directory, number);
        g_assert_cmpint(g_file_test(path, G_FILE_TEST_EXISTS), ==,
                        strchr(row->deleted, '0' + number) == NULL);
    }
    remove_tree(directory);
}

static daemon_settings *settings_with(const char *directory, const char *lines)
{
    g_autofree char *text = g_strdup_printf("SESSION_DIR=%s\n%s", directory, lines);
    return settings_parse(text, "rc", NULL);
}

/* Starts a daemon at `now_ns`, as far as its limits go. */
static void assert_dates(const char *directory, const char *lines, uint64_t now_ns,
                         uint64_t age_from_ns, uint64_t bytes_from_ns)
{
    g_autoptr(daemon_settings) settings = settings_with(directory, lines);
    struct retention_limits limits = {0};
    g_assert_true(bare_limits_date(settings, now_ns, &limits, NULL));
    g_assert_cmpuint(limits.age_from_ns, ==, age_from_ns);
    g_assert_cmpuint(limits.bytes_from_ns, ==, bytes_from_ns);
}

static void test_bare_limit_dates_from_its_first_use(void)
{
    g_autofree char *directory = g_dir_make_tmp("opsis-unit-XXXXXX", NULL);
    assert_dates(directory, "MAX_AGE=7s", 1, 0, 0);
    assert_dates(directory, "MAX_AGE=7", 2, 2, 0);
    assert_dates(directory, "MAX_AGE=7\nMAX_SIZE=100000", 3, 2, 3);
    assert_dates(directory, "MAX_AGE=70\nMAX_SIZE=100000", 4, 4, 3);
    assert_dates(directory, "", 5, 0, 0);
    assert_dates(directory, "MAX_AGE=70\nMAX_SIZE=100000", 6, 6, 6);

    g_autoptr(daemon_settings) before = settings_with(directory, "MAX_AGE=1d\nMAX_SIZE=100000");
    g_autoptr(daemon_settings) after = settings_with(directory, "MAX_AGE=70\nMAX_SIZE=100000");
    bare_limits_forget_changed(before, after);
    assert_dates(directory, "MAX_AGE=70\nMAX_SIZE=100000", 7, 7, 6);

    static const char cut[] = "--max-age=70 1";
    g_autofree char *path = g_build_filename(directory, "limits_set", NULL);
    write_file(path, cut, strlen(cut));
    assert_dates(directory, "MAX_AGE=70", 18, 18, 0);
    remove_tree(directory);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sweeps); i++)
        g_test_add_data_func(sweeps[i].path, &sweeps[i], test_sweep);
    g_test_add_func("/retention/bare-limits", test_bare_limit_dates_from_its_first_use);
    return g_test_run();
}
