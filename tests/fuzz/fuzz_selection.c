/* The words of a profile specification, one to a line. Each is also tried as a time and as
 * a frequency. */
#include "fuzz.h"

#include "base/timespan.h"
#include "profile/builder.h"
#include "profile/selection.h"

/* It has two samples, of which one is in a library. */
static struct profile *make_profile(void)
{
    struct profile *profile = profile_new();
    profile->finder = image_finder_new(NULL, NULL, NULL, NULL);
    g_autoptr(profile_builder) builder = profile_builder_new(profile);
    struct session_sink sink = profile_builder_sink(builder);
    SESSION_PUT(sink, SESSION_RUN, .run = {0});
    SESSION_PUT(sink, SESSION_EVENT, .event = {.name = "cycles", .period = 7});
    SESSION_PUT(sink, SESSION_PROCESS, .process = {.pid = 1});
    SESSION_PUT(sink, SESSION_THREAD,
                .thread = {.process = 1, .tid = 2, .comm = "app", .cgroup = "/a/b"});
    for (uint32_t i = 1; i <= 2; i++) {
        SESSION_PUT(sink, SESSION_IMAGE,
                    .image = {.kind = IMAGE_FILE, .path = i == 1 ? "/app" : "/lib"});
        SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = i});
        SESSION_PUT(sink, SESSION_STACK, .stack = {.parent = STACK_FLAT, .frames = &i, .count = 1});
        SESSION_PUT(sink, SESSION_SAMPLE,
                    .sample = {
                        .event = 1,
                        .stack = SESSION_STACK_ROOTS + i - 1,
                        .count = 1,
                        .thread = 1,
                        .cpu_plus_one = i,
                    });
    }
    SESSION_PUT(sink, SESSION_PROGRAM,
                .program = {.process = 1, .application = 1, .command_line = NULL});
    return profile;
}

static void check_selection(char *const *words)
{
    g_autoptr(GError) error = NULL;
    g_auto(profile_selection) selection = {0};
    if (!fuzz_succeeded(profile_selection_parse(&selection, words, &error), &error))
        return;

    /* A tag that matches nothing by itself leaves nothing. */
    g_autoptr(profile_t) profile = make_profile();
    g_autofree char *reasons = profile_selection_explain(&selection, profile);
    g_auto(profile_slice) slice = profile_selection_apply(&selection, false, profile);
    g_assert_true(reasons[0] == '\0' || slice.tallies->len == 0);
    g_assert_true(words[0] != NULL || slice.tallies->len == 2);
}

static void check_time(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDateTime) now = g_date_time_new_utc(2030, 1, 31, 3, 10, 0);
    uint64_t now_ns = (uint64_t)g_date_time_to_unix(now) * NS_PER_SECOND, length_ns;
    uint64_t since_ns, until_ns;
    bool is_length = fuzz_succeeded(timespan_parse(text, &length_ns, &error), &error);
    bool is_moment = fuzz_succeeded(
        timespan_parse_window(text, text, now, &since_ns, &until_ns, &error), &error);
    g_assert_true(!is_length || length_ns > 0);
    if (is_length && is_moment)
        g_assert_cmpuint(since_ns, ==, now_ns - MIN(length_ns, now_ns));
    if (is_moment)
        g_assert_cmpuint(since_ns, <=, until_ns);

    uint64_t offset_ns;
    if (timespan_is_offset(text) &&
        fuzz_succeeded(timespan_parse_offset(text, &offset_ns, &error), &error))
        g_assert_true(offset_ns == 0 || timespan_parse(text + 1, &length_ns, NULL));

    uint64_t hz;
    if (fuzz_succeeded(timespan_parse_frequency(text, &hz, &error), &error))
        g_assert_true(hz >= 1 && hz <= FREQUENCY_HZ_MAX);
}

void fuzz_selection(struct cursor input)
{
    g_autofree char *text = fuzz_text(&input);
    g_auto(GStrv) words = g_strsplit(text, "\n", -1), first = NULL, second = NULL;
    for (char **word = words; *word != NULL; word++)
        check_time(*word);

    g_autoptr(GError) error = NULL;
    if (!fuzz_succeeded(profile_selection_split(words, &first, &second, &error), &error))
        return;
    check_selection(second);
    if (first != NULL)
        check_selection(first);
    else
        g_assert_cmpstrv(second, words);
}
