/* Makes a profile of recordings that a test writes out as a table. */
#pragma once

#include "unit.h"

#include "base/timespan.h"
#include "profile/builder.h"
#include "profile/caveats.h"
#include "profile/naming.h"
#include "profile/selection.h"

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
    struct session_missing_frames missing[3];
    uint64_t lost;
    uint64_t hole_ms; /* if not 0, a segment of this length is missing from its middle */
};

static inline void put_definitions(struct session_sink sink, const struct recording *row)
{
    SESSION_PUT(sink, SESSION_EVENT,
                .event = {.name = "clock",
                          .period = MS(1),
                          .unit = UNIT_NANOSECONDS,
                          .flags = EVENT_USER | (row->is_user_only ? 0 : EVENT_KERNEL)});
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

static inline void put_recording(profile_builder *builder, const struct recording *row,
                                 unsigned number)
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
    for (size_t i = 0; i < G_N_ELEMENTS(row->missing) && row->missing[i].cause != NULL; i++)
        SESSION_PUT(sink, SESSION_MISSING_FRAMES, .missing = row->missing[i]);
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
static inline const struct profile *make_profile(const struct recording *rows, const char *word)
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

static inline char *summarise(const GArray *caveats)
{
    GString *text = g_string_new(NULL);
    ARRAY_FOR_EACH (struct caveat, caveat, caveats)
        g_string_append_printf(text, "%s%s %s %.0f", text->len > 0 ? ", " : "",
                               caveat->event->recorded.name, caveat->kind, caveat->percent);
    return g_string_free(text, FALSE);
}
