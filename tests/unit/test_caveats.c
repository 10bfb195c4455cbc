/* The judge and the verdicts of comparisons, on recordings that are written out here. */
#include "unit.h"

#include "base/timespan.h"
#include "profile/balance.h"
#include "profile/builder.h"
#include "profile/caveats.h"
#include "profile/naming.h"
#include "profile/quality.h"
#include "profile/selection.h"
#include "profile/verdict.h"

#define MS(count) (NS_PER_MS * (count))

/* Every recording has these. A thread's number is its process's ID. */
enum { CLOCK = 1, OTHER };
enum { PIDS = 2 };
enum {
    WHOLE = SESSION_STACK_ROOTS,
    FLAT,
    NO_RULE,
    COPY_FULL,
    IN_EXEC,
    NAMELESS,
    GENERATED,
    UNSEEN,
    CALLED_BY_GENERATED
};

struct samples {
    uint64_t count, event, stack, pid; /* 0 for CLOCK, WHOLE and process 1 */
};

/* The clock has a period of a millisecond. Process 1's command ran on two CPUs. */
struct recording {
    uint64_t flags;
    enum session_target target; /* 0 for a command */
    bool is_user_only;
    uint64_t other_period;    /* of a second event; or 0 */
    bool other_has_frequency; /* that period is then the kernel's choice */
    struct samples samples[4];
    struct session_usage usage; /* `sampled` is filled in; none is written if it has no `cpu_ns` */
    struct session_totals totals;
    struct session_gap gaps[2], left_out[2];
    struct session_advice advice;
    uint64_t lost;
    uint64_t hole_ms; /* if not 0, a segment of this length is missing from its middle */
};

static void put_definitions(struct session_sink sink, const struct recording *row)
{
    SESSION_PUT(sink, SESSION_EVENT,
                .event = {.name = "clock",
                          .period = MS(1),
                          .flags = EVENT_NANOSECONDS | EVENT_USER |
                                   (row->is_user_only ? 0 : EVENT_KERNEL)});
    if (row->other_period != 0)
        SESSION_PUT(sink, SESSION_EVENT,
                    .event = {.name = "other",
                              .period = row->other_has_frequency ? 0 : row->other_period,
                              .frequency_hz = row->other_has_frequency ? 1000 : 0,
                              .flags = EVENT_USER | EVENT_KERNEL});
    for (uint64_t pid = 1; pid <= PIDS; pid++) {
        SESSION_PUT(sink, SESSION_PROCESS, .process = {.pid = pid});
        SESSION_PUT(sink, SESSION_THREAD, .thread = {.process = pid, .tid = pid});
    }

    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_FILE, .path = "/program"});
    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_ANONYMOUS, .path = "anon"});
    SESSION_PUT(sink, SESSION_SYMBOL, .symbol = {.image = 1, .size = 16, .name = "work"});
    SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 1, .file_offset = 0});
    SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 1, .file_offset = 32});
    SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 2, .file_offset = 0});
    static const uint32_t stacks[][2] = {
        {STACK_WHOLE, 1},
        {STACK_FLAT, 1},
        {STACK_CUT_NO_RULE, 1},
        {STACK_CUT_COPY_FULL, 1},
        {STACK_CUT_NO_USER_STACK, 1},
        {STACK_WHOLE, 2},
        {STACK_CUT_NO_RULE, 3},
        {STACK_UNSEEN, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
        SESSION_PUT(sink, SESSION_STACK,
                    .stack = {.parent = stacks[i][0], .frames = &stacks[i][1], .count = 1});
    SESSION_PUT(sink, SESSION_STACK,
                .stack = {.parent = GENERATED, .frames = (uint32_t[]){1}, .count = 1});
}

static void put_recording(profile_builder *builder, const struct recording *row, unsigned number)
{
    struct session_sink sink = profile_builder_sink(builder);
    g_autofree char *id = g_strdup_printf("%u", number);
    SESSION_PUT(sink, SESSION_RUN,
                .run = {.id = id,
                        .target = row->target ?: TARGET_COMMAND,
                        .cpu_count = 2,
                        .flags = row->flags});
    put_definitions(sink, row);

    struct session_usage usage = row->usage;
    usage.event = usage.event ?: CLOCK;
    for (const struct samples *samples = row->samples; samples->count > 0; samples++) {
        struct session_sample sample = {
            .event = samples->event ?: CLOCK,
            .stack = samples->stack ?: WHOLE,
            .count = samples->count,
            .weight = samples->count * (samples->event == OTHER ? row->other_period : MS(1)),
            .thread = samples->pid ?: 1,
        };
        usage.sampled += sample.event == usage.event ? sample.weight : 0;
        SESSION_PUT(sink, SESSION_SAMPLE, .sample = sample);
    }

    usage.duration_ns = 1;
    usage.lost = row->lost;
    if (usage.cpu_ns != 0)
        SESSION_PUT(sink, SESSION_USAGE, .usage = usage);
    for (size_t i = 0; i < G_N_ELEMENTS(row->gaps) && row->gaps[i].text != NULL; i++)
        SESSION_PUT(sink, SESSION_GAP, .gap = row->gaps[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(row->left_out) && row->left_out[i].text != NULL; i++)
        SESSION_PUT(sink, SESSION_LEFT_OUT, .gap = row->left_out[i]);
    if (row->advice.remedy != NULL)
        SESSION_PUT(sink, SESSION_ADVICE, .advice = row->advice);
    SESSION_PUT(sink, SESSION_LOSS, .loss = {.kind = LOSS_SAMPLES, .count = row->lost});
    SESSION_PUT(sink, SESSION_TOTALS, .totals = row->totals);

    uint64_t end_ns = 1 + row->totals.wall_ns;
    profile_builder_end_segment(
        builder,
        (struct session_window){.since_ns = 1, .until_ns = (end_ns - MS(row->hole_ms)) / 2});
    profile_builder_end_segment(
        builder,
        (struct session_window){.since_ns = (end_ns + MS(row->hole_ms)) / 2, .until_ns = end_ns});
}

enum { RECORDINGS_MAX = 3 };

/* `word` is a profile specification, or NULL. */
static const struct profile *make_profile(const struct recording *rows, const char *word)
{
    struct profile *profile = profile_new();
    profile->window = SESSION_ALL_TIME;
    profile->finder = image_finder_new(NULL, NULL, NULL, NULL);
    profile_builder *builder = profile_builder_new(profile);
    for (unsigned i = 0; i < RECORDINGS_MAX && (i == 0 || rows[i].totals.wall_ns != 0); i++)
        put_recording(builder, &rows[i], i);
    profile_builder_finish(builder);
    struct profile_flaw hole = {.cause = "a hole", .remedy = "none", .lack = FLAW_LACKS_TIME};
    if (rows[0].hole_ms != 0)
        g_array_append_val(profile->flaws, hole);

    g_auto(profile_selection) selection = {0};
    g_assert_true(profile_selection_parse(&selection, (char *[]){(char *)word, NULL}, NULL));
    profile_select(profile, &selection, false);
    profile_name_frames(profile);
    return profile;
}

#define USED(ms) .usage = {.cpu_ns = MS(ms), .used = MS(ms)}
#define TOTALS(watched, ...) .totals = {.wall_ns = MS(1000), .watched_ns = MS(watched), __VA_ARGS__}
#define SOUND(ms) USED(ms), TOTALS(ms, .tasks = 1)
#define ADVISED(count, ...) .advice = {.pid = 1, .samples = (count), .remedy = "ask", __VA_ARGS__}
#define GAP(its_kind, ms)                                                      \
    {                                                                          \
        .kind = (its_kind), .cpu_ns = MS(ms), .processes = 1, .text = "worker" \
    }
#define CHILDREN(ms, target_ms)                                                             \
    {                                                                                       \
        .kind = GAP_CHILDREN, .cpu_ns = MS(ms), .target_ns = MS(target_ms), .processes = 1, \
        .text = "worker"                                                                    \
    }
#define SHARED(running_ms) \
    .other_period = 1000,  \
    .usage = {             \
        .event = OTHER, .cpu_ns = MS(1000), .enabled_ns = MS(1000), .running_ns = MS(running_ms)}

static const struct judged {
    const char *path;
    struct recording recordings[RECORDINGS_MAX];
    const char *selection;
    const char *expected;    /* the event, kind and percentage of each caveat */
    const char *remedy_part; /* of the first; or NULL */
} judged[] = {
    {.path = "/caveats/sound",
     .recordings = {{.samples = {{.count = 1000}}, SOUND(1000)}},
     .expected = ""},
    {.path = "/caveats/a-few-periods-are-usual",
     .recordings = {{.samples = {{.count = 100}}, SOUND(103), .gaps = {GAP(GAP_EXITS, 3)}}},
     .expected = ""},
    {.path = "/caveats/under-one-percent",
     .recordings = {{.flags = RUN_STACKS,
                     .samples = {{.count = 9820}, {.count = 90, .stack = NO_RULE}},
                     SOUND(10000),
                     .lost = 90}},
     .expected = ""},

    {.path = "/caveats/short-threads",
     .recordings = {{.samples = {{.count = 260}}, USED(1000), TOTALS(1000, .tasks = 2500)}},
     .expected = "clock short-threads 74",
     .remedy_part = "record as root"},
    {.path = "/caveats/short-threads-of-root",
     .recordings = {{.flags = RUN_BY_ROOT,
                     .samples = {{.count = 260}},
                     USED(1000),
                     TOTALS(1000, .tasks = 2500)}},
     .expected = "clock short-threads 74",
     .remedy_part = "--system-wide"},
    {.path = "/caveats/whole-cpus-are-shared-by-chance",
     .recordings = {{.samples = {{.count = 940}},
                     .usage = {.cpu_ns = MS(1000), .used = MS(1000), .is_filtered = 1},
                     TOTALS(1000, .tasks = 2500)}},
     .expected = ""},
    {.path = "/caveats/whole-cpus-have-no-short-threads",
     .recordings = {{.samples = {{.count = 800}},
                     .usage = {.cpu_ns = MS(1000), .used = MS(1000), .is_filtered = 1},
                     TOTALS(1000, .tasks = 2500)}},
     .expected = "clock unsampled 20"},
    {.path = "/caveats/dropped-without-a-count",
     .recordings = {{.samples = {{.count = 900}},
                     .usage = {.cpu_ns = MS(1000), .dropped = MS(100), .is_filtered = 1},
                     TOTALS(1000, .tasks = 1)}},
     .expected = "clock unsampled 10"},
    {.path = "/caveats/one-thread-explains-nothing",
     .recordings = {{.samples = {{.count = 500}}, SOUND(1000)}},
     .expected = "clock unsampled 50"},
    {.path = "/caveats/stolen-time-is-not-the-targets",
     .recordings = {{.is_user_only = true,
                     .samples = {{.count = 900}},
                     USED(1000),
                     TOTALS(1000, .scheduled_ns = MS(900), .system_ns = MS(40), .tasks = 1)}},
     .expected = ""},
    {.path = "/caveats/short-processes-that-nobody-waits-for",
     .recordings = {{.samples = {{.count = 200}},
                     USED(1000),
                     TOTALS(1000, .scheduled_ns = MS(200), .tasks = 999)}},
     .expected = "clock short-threads 80"},
    {.path = "/caveats/kernel-exits-and-short-threads",
     .recordings = {{.is_user_only = true,
                     .samples = {{.count = 300}},
                     USED(800),
                     TOTALS(800, .scheduled_ns = MS(1000), .system_ns = MS(300), .tasks = 500),
                     .gaps = {GAP(GAP_EXITS, 200)}}},
     .expected = "clock short-threads 40, clock exits 20, clock kernel 10"},
    {.path = "/caveats/kernel-left-out-on-purpose",
     .recordings = {{.flags = RUN_MAY_SAMPLE_KERNEL,
                     .is_user_only = true,
                     .samples = {{.count = 500}},
                     SOUND(1000)}},
     .expected = ""},
    {.path = "/caveats/lost",
     .recordings = {{.samples = {{.count = 400}}, SOUND(1000), .lost = 600}},
     .expected = "clock lost 60"},
    {.path = "/caveats/throttled",
     .recordings = {{.samples = {{.count = 700}},
                     .usage = {.cpu_ns = MS(1000), .used = MS(1000), .throttles = 9},
                     TOTALS(1000, .tasks = 1)}},
     .expected = "clock throttled 30"},
    {.path = "/caveats/short-threads-with-a-count",
     .recordings = {{.other_period = 10,
                     .samples = {{.count = 500, .event = OTHER}},
                     .usage = {.event = OTHER, .cpu_ns = MS(1000), .used = 10000},
                     TOTALS(1000, .tasks = 2500)}},
     .selection = "event:other",
     .expected = "other short-threads 50",
     .remedy_part = "lower the event's count"},
    {.path = "/caveats/short-threads-with-a-frequency",
     .recordings = {{.other_period = 10,
                     .other_has_frequency = true,
                     .samples = {{.count = 500, .event = OTHER}},
                     .usage = {.event = OTHER, .cpu_ns = MS(1000), .used = 10000},
                     TOTALS(1000, .tasks = 2500)}},
     .selection = "event:other",
     .expected = "other short-threads 50",
     .remedy_part = "raise -F"},
    {.path = "/caveats/unsampled-with-a-count",
     .recordings = {{.other_period = 10,
                     .samples = {{.count = 500, .event = OTHER}},
                     .usage = {.event = OTHER, .cpu_ns = MS(1000), .used = 10000},
                     TOTALS(1000, .tasks = 0)}},
     .selection = "event:other",
     .expected = "other unsampled 50",
     .remedy_part = "raise the event's count"},
    {.path = "/caveats/unsampled-with-a-frequency",
     .recordings = {{.other_period = 10,
                     .other_has_frequency = true,
                     .samples = {{.count = 500, .event = OTHER}},
                     .usage = {.event = OTHER, .cpu_ns = MS(1000), .used = 10000},
                     TOTALS(1000, .tasks = 0)}},
     .selection = "event:other",
     .expected = "other unsampled 50",
     .remedy_part = "lower the rate (-F)"},
    {.path = "/caveats/first-release",
     .recordings = {{.samples = {{.count = 250}},
                     .totals = {.wall_ns = MS(1000), .cpu_ns = MS(1000)}}},
     .expected = "clock short-threads 75"},

    {.path = "/caveats/children",
     .recordings = {{.samples = {{.count = 30}},
                     SOUND(30),
                     .left_out = {CHILDREN(970, 10), CHILDREN(0, 20)}}},
     .expected = "clock children 97",
     .remedy_part = "--children"},
    {.path = "/caveats/children-before-the-end",
     .recordings = {{.samples = {{.count = 250}}, USED(250), .left_out = {CHILDREN(750, 250)}}},
     .expected = "clock children 75"},
    {.path = "/caveats/idle-children",
     .recordings = {{.samples = {{.count = 250}}, SOUND(250), .left_out = {CHILDREN(0, 250)}}},
     .expected = ""},
    {.path = "/caveats/children-and-exits",
     .recordings = {{.samples = {{.count = 400}},
                     SOUND(400),
                     .gaps = {GAP(GAP_EXITS, 100)},
                     .left_out = {CHILDREN(500, 500)}}},
     .expected = "clock children 50, clock exits 10"},
    {.path = "/caveats/children-are-not-the-selected-process",
     .recordings = {{.samples = {{.count = 300}}, SOUND(300), .left_out = {CHILDREN(700, 300)}}},
     .selection = "tgid:1",
     .expected = ""},
    {.path = "/caveats/detached-without-a-sample",
     .recordings = {{TOTALS(0, .cpu_ns = MS(300)), .gaps = {GAP(GAP_DETACHED, 300)}}},
     .expected = "clock detached 100"},
    {.path = "/caveats/survivor",
     .recordings = {{SOUND(1), .gaps = {GAP(GAP_STILL_RUNNING, 0)}}},
     .expected = "clock still-running 100",
     .remedy_part = "--pid"},
    {.path = "/caveats/unknown-size-is-not-diluted",
     .recordings = {{.samples = {{.count = 5}}, .gaps = {GAP(GAP_SOURCE, 0)}},
                    {.samples = {{.count = 1000}}, SOUND(1000)}},
     .expected = "clock incomplete 100"},
    {.path = "/caveats/recordings-without-cpu-time-weigh-by-samples",
     .recordings = {{.samples = {{.count = 500}}, .lost = 500},
                    {.samples = {{.count = 500}}, SOUND(500)}},
     .expected = "clock lost 25"},
    {.path = "/caveats/recordings-weigh-by-their-time",
     .recordings = {{.samples = {{.count = 3000}}, SOUND(3000)},
                    {.samples = {{.count = 200}}, SOUND(1000), .lost = 800}},
     .expected = "clock lost 20"},
    {.path = "/caveats/only-the-selected-recording",
     .recordings = {{.samples = {{.count = 3000, .pid = 2}}, SOUND(3000)},
                    {.samples = {{.count = 200}}, SOUND(1000), .lost = 800}},
     .selection = "tgid:2",
     .expected = ""},

    {.path = "/caveats/few-behind-many",
     .recordings = {{.other_period = 7,
                     .samples = {{.count = 55}, {.count = 10000, .event = OTHER}},
                     SOUND(55)}},
     .expected = "clock few-samples 100"},
    {.path = "/caveats/few-of-another-event",
     .recordings = {{.other_period = 7,
                     .samples = {{.count = 55}, {.count = 10000, .event = OTHER}},
                     SOUND(55)}},
     .selection = "event:other",
     .expected = ""},
    {.path = "/caveats/none-behind-many",
     .recordings = {{.other_period = 7, .samples = {{.count = 1000}}, SOUND(1000)}},
     .expected = "other few-samples 100",
     .remedy_part = "count"},
    {.path = "/caveats/every-occurrence-is-exact",
     .recordings = {{.other_period = 1,
                     .samples = {{.count = 1000}, {.count = 55, .event = OTHER}},
                     SOUND(1000)}},
     .expected = ""},
    {.path = "/caveats/few-in-the-selection",
     .recordings = {{.samples = {{.count = 990}, {.count = 10, .pid = 2}}, SOUND(1000)}},
     .selection = "tgid:2",
     .expected = "clock few-samples 100"},
    {.path = "/caveats/few-for-waiting",
     .recordings = {{.samples = {{.count = 20}},
                     USED(20),
                     TOTALS(20, .cpu_ns = MS(20), .active_ns = MS(30))}},
     .expected = "clock few-samples 100",
     .remedy_part = "--wall"},
    {.path = "/caveats/few-for-want-of-a-cpu",
     .recordings = {{.samples = {{.count = 20}},
                     USED(20),
                     TOTALS(20, .cpu_ns = MS(20), .active_ns = MS(990))}},
     .expected = "clock few-samples 100",
     .remedy_part = "longer"},

    {.path = "/caveats/mixed-stacks",
     .recordings = {{.flags = RUN_STACKS, .samples = {{.count = 300}}, SOUND(300)},
                    {.samples = {{.count = 100, .stack = FLAT}}, SOUND(100)}},
     .expected = "clock mixed-stacks 25"},
    {.path = "/caveats/no-stacks-were-asked-for",
     .recordings = {{.samples = {{.count = 100, .stack = FLAT}}, SOUND(100)}},
     .expected = ""},
    {.path = "/caveats/small-cuts-add-up",
     .recordings = {{.flags = RUN_STACKS,
                     .samples = {{.count = 983},
                                 {.count = 9, .stack = NO_RULE},
                                 {.count = 8, .stack = COPY_FULL}},
                     SOUND(1000)}},
     .expected = "clock truncated 2",
     .remedy_part = "unwind-tables"},
    {.path = "/caveats/no-user-stack-is-no-fault",
     .recordings = {{.flags = RUN_STACKS,
                     .samples = {{.count = 500}, {.count = 500, .stack = IN_EXEC}},
                     SOUND(1000)}},
     .expected = ""},
    {.path = "/caveats/cuts-hidden-by-another-process",
     .recordings = {{.flags = RUN_STACKS,
                     .samples = {{.count = 99900}, {.count = 100, .stack = NO_RULE, .pid = 2}},
                     SOUND(100000)}},
     .selection = "tgid:2",
     .expected = "clock truncated 100"},
    {.path = "/caveats/unseen-is-not-also-unsampled",
     .recordings = {{.flags = RUN_STACKS | RUN_WALL,
                     .is_user_only = true,
                     .samples = {{.count = 700}, {.count = 300, .stack = UNSEEN}},
                     SOUND(2000)}},
     .expected = "clock unseen 30",
     .remedy_part = "as root"},
    {.path = "/caveats/unnamed",
     .recordings = {{.samples = {{.count = 900}, {.count = 100, .stack = NAMELESS}}, SOUND(1000)}},
     .expected = "clock unnamed 10",
     .remedy_part = "if it is stripped"},
    {.path = "/caveats/a-runtimes-advice-replaces-the-general",
     .recordings = {{.flags = RUN_STACKS,
                     .samples = {{.count = 600, .pid = 2}, {.count = 400, .stack = GENERATED}},
                     SOUND(1000),
                     .advice = {.pid = 1,
                                .samples = 400,
                                .flags = ADVICE_NAMES | ADVICE_STACKS,
                                .remedy = "ask"}}},
     .expected = "clock runtime 40",
     .remedy_part = "ask"},
    {.path = "/caveats/advice-is-for-the-selected-stacks",
     .recordings = {{.flags = RUN_STACKS,
                     .samples = {{.count = 400},
                                 {.count = 200, .stack = CALLED_BY_GENERATED},
                                 {.count = 400, .stack = GENERATED}},
                     SOUND(1000),
                     ADVISED(600, .flags = ADVICE_NAMES | ADVICE_STACKS)}},
     .selection = "image-exclude:anon",
     .expected = "clock runtime 33"},
    {.path = "/caveats/advice-is-for-each-events-own-stacks",
     .recordings = {{.flags = RUN_STACKS,
                     .other_period = 7,
                     .samples = {{.count = 600},
                                 {.count = 400, .stack = GENERATED},
                                 {.count = 500, .event = OTHER}},
                     SOUND(1000),
                     ADVISED(400, .flags = ADVICE_NAMES | ADVICE_STACKS)}},
     .expected = "clock runtime 40"},
    {.path = "/caveats/advice-for-an-interpreter",
     .recordings = {{.samples = {{.count = 700}, {.count = 300, .pid = 2}},
                     SOUND(1000),
                     ADVISED(700, .flags = ADVICE_NAMES | ADVICE_ALL_SAMPLES)}},
     .expected = "clock runtime 70"},
    {.path = "/caveats/advice-does-not-outlast-an-exec",
     .recordings = {{.samples = {{.count = 1000}},
                     SOUND(1000),
                     ADVISED(20, .flags = ADVICE_NAMES | ADVICE_ALL_SAMPLES, .start_ns = 5)}},
     .expected = ""},

    {.path = "/caveats/multiplexed",
     .recordings = {{.samples = {{.count = 1000}, {.count = 500, .event = OTHER}},
                     SHARED(500),
                     TOTALS(1000, .tasks = 1)}},
     .expected = "other multiplexed 50"},
    {.path = "/caveats/never-had-a-counter",
     .recordings = {{.samples = {{.count = 1000}}, SHARED(0), TOTALS(1000, .tasks = 1)}},
     .expected = "other multiplexed 100"},
};

static char *summarise(const GArray *caveats)
{
    GString *text = g_string_new(NULL);
    ARRAY_FOR_EACH (struct caveat, caveat, caveats)
        g_string_append_printf(text, "%s%s %s %.0f", text->len > 0 ? ", " : "",
                               caveat->event->recorded.name, caveat->kind, caveat->percent);
    return g_string_free(text, FALSE);
}

static void test_judged(const void *data)
{
    const struct judged *row = data;
    g_autoptr(profile_t) profile = make_profile(row->recordings, row->selection);
    g_autoptr(GArray) caveats = profile_judge(&profile->selected, NULL);
    g_autofree char *summary = summarise(caveats);
    g_assert_cmpstr(summary, ==, row->expected);
    if (row->remedy_part != NULL)
        g_assert_nonnull(strstr(g_array_index(caveats, struct caveat, 0).remedy, row->remedy_part));
}

static void test_each_recording_has_its_own_scale(void)
{
    static const struct recording recordings[RECORDINGS_MAX] = {
        {.samples = {{.count = 250, .event = OTHER, .pid = 1}},
         SHARED(250),
         TOTALS(1000, .tasks = 1)},
        {.samples = {{.count = 1000, .event = OTHER, .pid = 2}},
         SHARED(1000),
         TOTALS(1000, .tasks = 1)},
    };
    for (unsigned pid = 1; pid <= PIDS; pid++) {
        g_autofree char *word = g_strdup_printf("tgid:%u", pid);
        g_autoptr(profile_t) profile = make_profile(recordings, word);
        g_assert_cmpuint(profile_slice_total(&profile->selected).weight, ==, 1000 * 1000);
    }
}

static void test_unseen_time_is_not_a_cut(void)
{
    static const struct recording recordings[RECORDINGS_MAX] = {
        {.flags = RUN_STACKS | RUN_WALL,
         .samples = {{.count = 500},
                     {.count = 200, .stack = NO_RULE},
                     {.count = 300, .stack = UNSEEN}},
         SOUND(1000)},
    };
    g_autoptr(profile_t) profile = make_profile(recordings, NULL);
    stack_counts counts = profile_count_stacks(&profile->selected);
    g_assert_cmpuint(counts.whole, ==, 500);
    g_assert_cmpuint(counts.truncated, ==, 200);
    g_assert_cmpuint(counts.unseen, ==, 300);
}

#define JOB(ms)                                 \
    {                                           \
        .samples = {{.count = (ms)}}, SOUND(ms) \
    }
#define STOPPED(ms, wall_ms)                                \
    {                                                       \
        .samples = {{.count = (ms)}}, USED(ms), .totals = { \
            .wall_ns = MS(wall_ms),                         \
            .watched_ns = MS(ms),                           \
            .is_stopped = 1                                 \
        }                                                   \
    }
#define LOSSY(ms, its_lost)                                                      \
    {                                                                            \
        .samples = {{.count = (ms) - (its_lost)}}, SOUND(ms), .lost = (its_lost) \
    }
#define SHORT(ms, used)                                                       \
    {                                                                         \
        .samples = {{.count = (ms)}}, USED(used), TOTALS(used, .tasks = 9999) \
    }

#define HOLED(ms, wall_ms, its_hole_ms)                                            \
    {                                                                              \
        .samples = {{.count = (ms)}}, USED(ms),                                    \
        .totals = {.wall_ns = MS(wall_ms), .watched_ns = MS(ms), .is_stopped = 1}, \
        .hole_ms = (its_hole_ms)                                                   \
    }
#define JOB_WITH(ms, ...)                                  \
    {                                                      \
        .samples = {{.count = ms, __VA_ARGS__}}, SOUND(ms) \
    }

static const struct compared {
    const char *path;
    struct recording earlier[RECORDINGS_MAX], later[RECORDINGS_MAX];
    const char *selection; /* of both */
    const char *verdict;
    double before_ms, after_ms;
    const char *caveats;
} compared[] = {
    {.path = "/verdict/faster",
     .earlier = {JOB(2000)},
     .later = {JOB(1000)},
     .verdict = "faster",
     .before_ms = 2000,
     .after_ms = 1000,
     .caveats = ""},
    {.path = "/verdict/chance",
     .earlier = {JOB(1000)},
     .later = {JOB(1100)},
     .verdict = "within error",
     .before_ms = 1000,
     .after_ms = 1100,
     .caveats = ""},
    {.path = "/verdict/later-lost",
     .earlier = {JOB(2000)},
     .later = {LOSSY(2000, 1460)},
     .verdict = "unknown",
     .before_ms = 2000,
     .after_ms = 540,
     .caveats = "clock lost 73"},
    {.path = "/verdict/earlier-lost",
     .earlier = {LOSSY(2000, 1000)},
     .later = {JOB(2000)},
     .verdict = "unknown",
     .before_ms = 1000,
     .after_ms = 2000,
     .caveats = "clock lost 50"},
    {.path = "/verdict/slower-despite-loss",
     .earlier = {JOB(1000)},
     .later = {LOSSY(4000, 2000)},
     .verdict = "slower",
     .before_ms = 1000,
     .after_ms = 2000,
     .caveats = "clock lost 50"},
    {.path = "/verdict/faster-beyond-loss",
     .earlier = {JOB(4000)},
     .later = {LOSSY(1000, 500)},
     .verdict = "faster",
     .before_ms = 4000,
     .after_ms = 500,
     .caveats = "clock lost 50"},
    {.path = "/verdict/short-threads-on-one-side",
     .earlier = {JOB(2000)},
     .later = {SHORT(1000, 2000)},
     .verdict = "unknown",
     .before_ms = 2000,
     .after_ms = 1000,
     .caveats = "clock short-threads 50"},
    {.path = "/verdict/short-threads-on-both",
     .earlier = {SHORT(2000, 4000)},
     .later = {SHORT(1000, 2000)},
     .verdict = "faster",
     .before_ms = 2000,
     .after_ms = 1000,
     .caveats = "clock short-threads 50, clock short-threads 50"},
    {.path = "/verdict/more-recordings",
     .earlier = {JOB(1000)},
     .later = {JOB(1000), JOB(1000), JOB(1000)},
     .verdict = "within error",
     .before_ms = 1000,
     .after_ms = 1000,
     .caveats = "clock unequal 67"},
    {.path = "/verdict/more-and-faster",
     .earlier = {JOB(2000)},
     .later = {JOB(1000), JOB(1000)},
     .verdict = "faster",
     .before_ms = 2000,
     .after_ms = 1000,
     .caveats = "clock unequal 50"},
    {.path = "/verdict/longer-window",
     .earlier = {STOPPED(1000, 2000)},
     .later = {STOPPED(4000, 8000)},
     .verdict = "within error",
     .before_ms = 500,
     .after_ms = 500,
     .caveats = "clock unequal 75"},
    {.path = "/verdict/equal-windows",
     .earlier = {STOPPED(1000, 2000)},
     .later = {STOPPED(2000, 2001)},
     .verdict = "slower",
     .before_ms = 1000,
     .after_ms = 2000,
     .caveats = ""},

    {.path = "/verdict/a-recording-without-the-image-counts",
     .earlier = {JOB_WITH(1000, .stack = GENERATED), JOB_WITH(1000, .stack = GENERATED)},
     .later = {JOB_WITH(1000, .stack = GENERATED), JOB(1000)},
     .selection = "lib-image:anon",
     .verdict = "faster",
     .before_ms = 2000,
     .after_ms = 1000,
     .caveats = "clock truncated 100, clock unnamed 100, clock truncated 100, clock unnamed 100"},
    {.path = "/verdict/a-recording-without-the-process-does-not",
     .earlier = {JOB_WITH(1000, .pid = 2)},
     .later = {JOB_WITH(1000, .pid = 2), JOB(1000)},
     .selection = "tgid:2",
     .verdict = "within error",
     .before_ms = 1000,
     .after_ms = 1000,
     .caveats = ""},

    {.path = "/verdict/a-hole-does-not-hide-a-lower-rate",
     .earlier = {STOPPED(4000, 4000)},
     .later = {HOLED(500, 4000, 2000)},
     .verdict = "faster",
     .before_ms = 1000,
     .after_ms = 250,
     .caveats = "clock incomplete 100, clock unequal 50"},
    {.path = "/verdict/a-hole-is-not-idle-time",
     .earlier = {STOPPED(4000, 4000)},
     .later = {HOLED(2000, 4000, 2000)},
     .verdict = "within error",
     .before_ms = 1000,
     .after_ms = 1000,
     .caveats = "clock incomplete 100, clock unequal 50"},
    {.path = "/verdict/a-hole-in-a-job-may-hold-anything",
     .earlier = {JOB(2000)},
     .later = {{.samples = {{.count = 500}}, SOUND(500), .hole_ms = 100}},
     .verdict = "unknown",
     .before_ms = 2000,
     .after_ms = 500,
     .caveats = "clock incomplete 100"},
};

static void test_compared(const void *data)
{
    const struct compared *row = data;
    g_autoptr(profile_t) earlier = make_profile(row->earlier, row->selection);
    g_autoptr(profile_t) later = make_profile(row->later, row->selection);
    const struct profile_event *event = later->events->pdata[0];
    struct comparison_terms terms = profile_comparison_terms(
        &earlier->selected, earlier->events->pdata[0], &later->selected, event);
    struct verdict verdict = verdict_on(&terms, profile_slice_total(&earlier->selected),
                                        profile_slice_total(&later->selected));
    g_assert_cmpstr(verdict_name(verdict.kind, event), ==, row->verdict);
    g_assert_cmpfloat_with_epsilon(verdict.before / NS_PER_MS, row->before_ms, 0.001);
    g_assert_cmpfloat_with_epsilon(verdict.after / NS_PER_MS, row->after_ms, 0.001);

    g_autoptr(GArray) caveats = profile_judge(&later->selected, &earlier->selected);
    g_autofree char *summary = summarise(caveats);
    g_assert_cmpstr(summary, ==, row->caveats);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(judged); i++)
        g_test_add_data_func(judged[i].path, &judged[i], test_judged);
    for (size_t i = 0; i < G_N_ELEMENTS(compared); i++)
        g_test_add_data_func(compared[i].path, &compared[i], test_compared);
    g_test_add_func("/weights/each-recording-has-its-own-scale",
                    test_each_recording_has_its_own_scale);
    g_test_add_func("/stacks/unseen-time-is-not-a-cut", test_unseen_time_is_not_a_cut);
    return g_test_run();
}
