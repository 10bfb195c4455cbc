/* The verdicts of comparisons, on recordings that are written out here. */
#include "written_recordings.h"

#include "profile/verdict.h"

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
    struct verdict verdict = verdict_on(&terms, profile_total_change(&terms, &earlier->selected,
                                                                     earlier->events->pdata[0],
                                                                     &later->selected, event));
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
    for (size_t i = 0; i < G_N_ELEMENTS(compared); i++)
        g_test_add_data_func(compared[i].path, &compared[i], test_compared);
    return g_test_run();
}
