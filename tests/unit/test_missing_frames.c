/* Records of samples that lack a runtime's frames: in a segment, and as caveats. */
#include "written_recordings.h"

#include "session/writer.h"

#include <fcntl.h>

/* In a segment. */

static const struct session_missing_frames written = {
    .event = CLOCK,
    .process = 2,
    .weight = 700,
    .duration_ns = 1000,
    .time_ns = 5000,
    .cause = "cause",
    .remedy = "remedy",
};

static char *write_segment(struct session_missing_frames missing)
{
    char *path = scratch_file();
    g_autoptr(session_writer) writer = session_writer_new(open(path, O_WRONLY), path, NULL);
    struct session_sink sink = session_writer_sink(writer);
    SESSION_PUT(sink, SESSION_RUN, .run = {.id = "run"});
    put_definitions(sink, &(struct recording){0});
    SESSION_PUT(sink, SESSION_MISSING_FRAMES, .missing = missing);
    g_assert_true(session_writer_finish(writer, NULL));
    return path;
}

static void keep(void *context, const struct session_record *record)
{
    struct session_missing_frames *kept = context;
    if (record->type != SESSION_MISSING_FRAMES)
        return;
    g_assert_cmpstr(record->missing.cause, ==, written.cause);
    g_assert_cmpstr(record->missing.remedy, ==, written.remedy);
    g_assert_cmpuint(record->missing.event, ==, written.event);
    g_assert_cmpuint(record->missing.process, ==, written.process);
    *kept = record->missing;
}

/* Yields zeros if the window has none of the record. */
static struct session_missing_frames read_window(const char *path, uint64_t since_ns,
                                                 uint64_t until_ns)
{
    struct session_missing_frames read = {0};
    struct segment_outcome outcome;
    g_assert_true(session_read_segment(
        path, (struct session_window){.since_ns = since_ns, .until_ns = until_ns},
        (struct session_sink){.put = keep, .context = &read}, &outcome, NULL));
    g_assert_cmpint(outcome.state, ==, SEGMENT_COMPLETE);
    return read;
}

static void test_windows_share_it_out(void)
{
    g_autofree char *path = write_segment(written);
    struct session_missing_frames all = read_window(path, 0, UINT64_MAX);
    g_assert_cmpuint(all.weight, ==, written.weight);
    g_assert_cmpuint(all.time_ns, ==, written.time_ns);
    g_assert_cmpuint(all.duration_ns, ==, written.duration_ns);

    struct session_missing_frames part = read_window(path, 5200, 5500);
    g_assert_cmpuint(part.weight, ==, 210);
    g_assert_cmpuint(part.time_ns, ==, 5200);
    g_assert_cmpuint(part.duration_ns, ==, 300);
    g_assert_cmpuint(read_window(path, 1, 5000).event, ==, 0);
    g_assert_cmpuint(read_window(path, 6000, 9000).event, ==, 0);

    for (uint64_t cut_ns = 4900; cut_ns < 6100; cut_ns += 37)
        g_assert_cmpuint(read_window(path, 1, cut_ns).weight +
                             read_window(path, cut_ns, 9000).weight,
                         ==, written.weight);
    g_unlink(path);
}

static void test_one_sample_has_no_duration(void)
{
    struct session_missing_frames instant = written;
    instant.duration_ns = 0;
    g_autofree char *path = write_segment(instant);
    g_assert_cmpuint(read_window(path, 5000, 5001).weight, ==, written.weight);
    g_assert_cmpuint(read_window(path, 1, 5000).weight, ==, 0);
    g_assert_cmpuint(read_window(path, 5001, 9000).weight, ==, 0);
    g_unlink(path);
}

/* As caveats. */

#define LACKING(pid, ms, why)                                                                     \
    {                                                                                             \
        .event = CLOCK, .process = (pid), .weight = MS(ms), .cause = (why), .remedy = "mend " why \
    }
#define TWO_PROCESSES .samples = {{.count = 600}, {.count = 400, .pid = 2}}, SOUND(1000)

static const struct judged {
    const char *path;
    struct recording recordings[RECORDINGS_MAX];
    const char *selection;
    const char *expected;       /* the event, kind and percentage of each caveat */
    const char *cause, *remedy; /* of the first; or NULL */
} judged[] = {
    {.path = "/caveats/one-cause",
     .recordings = {{TWO_PROCESSES, .missing = {LACKING(1, 300, "a")}}},
     .expected = "clock runtime 30",
     .cause = "in 30% of the samples, a",
     .remedy = "mend a"},
    {.path = "/caveats/one-cause-in-many-records",
     .recordings = {{TWO_PROCESSES,
                     .missing = {LACKING(1, 100, "a"), LACKING(2, 50, "a"), LACKING(1, 70, "a")}}},
     .expected = "clock runtime 22"},
    {.path = "/caveats/two-causes",
     .recordings = {{TWO_PROCESSES, .missing = {LACKING(1, 100, "a"), LACKING(1, 200, "b")}}},
     .expected = "clock runtime 20, clock runtime 10",
     .remedy = "mend b"},
    {.path = "/caveats/under-one-percent",
     .recordings = {{TWO_PROCESSES, .missing = {LACKING(1, 9, "a")}}},
     .expected = ""},
    {.path = "/caveats/small-causes-add-up",
     .recordings = {{TWO_PROCESSES,
                     .missing = {LACKING(1, 5, "a"), LACKING(1, 9, "b"), LACKING(2, 6, "c")}}},
     .expected = "clock runtime 2",
     .cause = "in 2*% of the samples, b, among other causes",
     .remedy = "mend b"},
    {.path = "/caveats/of-the-selected-process",
     .recordings = {{TWO_PROCESSES, .missing = {LACKING(1, 600, "a"), LACKING(2, 100, "b")}}},
     .selection = "tgid:2",
     .expected = "clock runtime 25",
     .remedy = "mend b"},
    {.path = "/caveats/part-of-a-process-has-its-share",
     .recordings = {{.samples = {{.count = 500},
                                 {.count = 500, .stack = GENERATED},
                                 {.count = 500, .pid = 2}},
                     SOUND(1500),
                     .missing = {LACKING(1, 400, "a")}}},
     .selection = "image-exclude:anon",
     .expected = "clock runtime 20"},
    {.path = "/caveats/no-more-than-the-process-has",
     .recordings = {{TWO_PROCESSES, .missing = {LACKING(2, 5000, "a")}}},
     .expected = "clock runtime 40"},
    {.path = "/caveats/process-without-samples",
     .recordings = {{.samples = {{.count = 1000}}, SOUND(1000), .missing = {LACKING(2, 50, "a")}}},
     .expected = ""},
    {.path = "/caveats/only-of-its-own-event",
     .recordings = {{.other_period = MS(1),
                     .samples = {{.count = 1000}, {.count = 500, .event = OTHER}},
                     SOUND(1000),
                     .missing = {{.event = OTHER,
                                  .process = 1,
                                  .weight = MS(250),
                                  .cause = "a",
                                  .remedy = "mend a"}}}},
     .expected = "other runtime 50"},
    {.path = "/caveats/is-scaled-like-its-samples",
     .recordings = {{.other_period = MS(1),
                     .samples = {{.count = 1000}, {.count = 500, .event = OTHER}},
                     .usage = {.event = OTHER,
                               .cpu_ns = MS(1000),
                               .enabled_ns = MS(1000),
                               .running_ns = MS(500)},
                     TOTALS(1000, .tasks = 1),
                     .missing = {{.event = OTHER,
                                  .process = 1,
                                  .weight = MS(100),
                                  .cause = "a",
                                  .remedy = "mend a"}}}},
     .expected = "other multiplexed 50, other runtime 20"},
    {.path = "/caveats/in-a-later-recording",
     .recordings = {{TWO_PROCESSES}, {TWO_PROCESSES, .missing = {LACKING(2, 400, "a")}}},
     .expected = "clock runtime 20"},
};

static void test_judged(const void *data)
{
    const struct judged *row = data;
    g_autoptr(profile_t) profile = make_profile(row->recordings, row->selection);
    g_autoptr(GArray) caveats = profile_judge(&profile->selected, NULL);
    g_autofree char *summary = summarise(caveats);
    g_assert_cmpstr(summary, ==, row->expected);

    const struct caveat *first = (const void *)caveats->data;
    if (row->cause != NULL && !g_pattern_match_simple(row->cause, first->cause))
        g_test_fail_printf("the cause is '%s'", first->cause);
    if (row->remedy != NULL)
        g_assert_cmpstr(first->remedy, ==, row->remedy);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/segment/windows", test_windows_share_it_out);
    g_test_add_func("/segment/one-sample", test_one_sample_has_no_duration);
    for (size_t i = 0; i < G_N_ELEMENTS(judged); i++)
        g_test_add_data_func(judged[i].path, &judged[i], test_judged);
    return g_test_run();
}
