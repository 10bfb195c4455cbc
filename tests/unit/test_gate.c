/* How often comparisons of runs, and --fail-above, are right about simulated programs. */
#include "unit.h"

#include "base/timespan.h"
#include "profile/builder.h"
#include "profile/difference.h"
#include "profile/distributions.h"
#include "profile/gate.h"
#include "profile/naming.h"
#include "profile/selection.h"

#include <math.h>

enum { FUNCTIONS = 30, SAMPLES_PER_RUN = 1000, FIRST_RUNS = 5, TRIALS = 100, SPELLS_MAX = 6 };
#define LIMIT_PERCENT 5.0

/* It slows the whole of each run by a factor. The deviations are of the factor's logarithm. */
static const struct machine {
    const char *path;
    double deviation;    /* of what each run has by itself */
    double drift;        /* of each of `spells` parts, which last for 2, 8, 32... runs */
    double step_chance;  /* that the speed changes for good, to a level with a deviation of 5% */
    double upset_chance; /* that a run takes a third longer besides */
    unsigned spells;
    unsigned askings; /* for runs, each time with those that the gate last wanted */
} machines[] = {
    {.path = "/gate/quiet", .deviation = 0.002, .askings = 1},
    {.path = "/gate/noisy", .deviation = 0.05, .askings = 1},
    {.path = "/gate/upsets", .deviation = 0.02, .upset_chance = 0.03, .askings = 2},
    {.path = "/gate/busy-spells", .deviation = 0.02, .drift = 0.035, .spells = 1, .askings = 1},
    {.path = "/gate/drifting",
     .deviation = 0.04,
     .drift = 0.03,
     .spells = SPELLS_MAX,
     .askings = 1},
    {.path = "/gate/steps", .deviation = 0.01, .step_chance = 0.1, .askings = 2},
};

struct simulation {
    const struct machine *machine;
    GRand *chance;
    double levels[SPELLS_MAX]; /* of the parts of the drift, in standard deviations */
    double step;               /* the level since the last */
    uint64_t time_ns;
};

static double normal(GRand *chance)
{
    return sqrt(-2 * log(1 - g_rand_double(chance))) * cos(2 * G_PI * g_rand_double(chance));
}

static double next_factor(struct simulation *simulation)
{
    const struct machine *machine = simulation->machine;
    if (g_rand_double(simulation->chance) < machine->step_chance)
        simulation->step = 0.05 * normal(simulation->chance);
    double logarithm = simulation->step + machine->deviation * normal(simulation->chance);
    for (unsigned i = 0; i < machine->spells; i++) {
        double kept = exp(-1 / (2 * pow(4, i)));
        simulation->levels[i] =
            kept * simulation->levels[i] + sqrt(1 - kept * kept) * normal(simulation->chance);
        logarithm += machine->drift * simulation->levels[i];
    }
    bool is_upset = g_rand_double(simulation->chance) < machine->upset_chance;
    return exp(logarithm) * (is_upset ? 4.0 / 3 : 1);
}

static uint64_t poisson(GRand *chance, double mean)
{
    uint64_t count = 0;
    for (double left = mean + log(g_rand_double(chance)); left > 0; count++)
        left += log(g_rand_double(chance));
    return count;
}

static void put_definitions(struct session_sink sink)
{
    SESSION_PUT(sink, SESSION_EVENT,
                .event = {.name = "clock", .period = NS_PER_MS, .unit = UNIT_NANOSECONDS});
    SESSION_PUT(sink, SESSION_PROCESS, .process = {.pid = 1});
    SESSION_PUT(sink, SESSION_THREAD, .thread = {.process = 1, .tid = 1});
    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_FILE, .path = "/program"});
    for (uint32_t frame = 1; frame <= FUNCTIONS; frame++) {
        char name[8];
        g_snprintf(name, sizeof name, "f%u", frame);
        SESSION_PUT(sink, SESSION_SYMBOL,
                    .symbol = {.image = 1, .file_offset = frame, .size = 1, .name = name});
        SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 1, .file_offset = frame});
        SESSION_PUT(sink, SESSION_STACK,
                    .stack = {.parent = STACK_FLAT, .frames = &frame, .count = 1});
    }
}

/* The functions' shares fall with the square of their rank, and f1 gets the samples that the others
 * do not. All of `growth`, which is a part of the whole, is in f3. */
static void put_run(struct session_sink sink, struct simulation *simulation, double growth)
{
    double size = SAMPLES_PER_RUN * next_factor(simulation);
    uint64_t left = (uint64_t)(size * (1 + growth) + g_rand_double(simulation->chance));
    for (unsigned rank = FUNCTIONS; rank >= 1; rank--) {
        double share = 0.6 / (rank * rank) + (rank == 3 ? growth : 0);
        uint64_t count = rank > 1 ? poisson(simulation->chance, size * share) : left;
        left -= count;
        if (count > 0)
            SESSION_PUT(sink, SESSION_SAMPLE,
                        .sample = {.event = 1,
                                   .stack = SESSION_STACK_ROOTS + rank - 1,
                                   .count = count,
                                   .weight = count * NS_PER_MS,
                                   .thread = 1});
    }
    SESSION_PUT(sink, SESSION_USAGE, .usage = {.event = 1, .duration_ns = NS_PER_SECOND});
    SESSION_PUT(sink, SESSION_TOTALS, .totals = {.wall_ns = NS_PER_SECOND, .watched_ns = 1});
}

/* One version of the program, and the profile of its runs. */
struct version {
    double growth;
    struct profile *profile;
    profile_builder *builder;
};

static void record_run(struct simulation *simulation, const struct version *version)
{
    struct session_sink sink = profile_builder_sink(version->builder);
    uint64_t start_ns = simulation->time_ns += NS_PER_SECOND;
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, start_ns);
    SESSION_PUT(
        sink, SESSION_RUN,
        .run = {
            .id = id, .target = TARGET_COMMAND, .target_name = "program", .flags = RUN_IN_SERIES});
    put_definitions(sink);
    put_run(sink, simulation, version->growth);
    profile_builder_end_segment(
        version->builder,
        (struct session_window){.since_ns = start_ns, .until_ns = start_ns + NS_PER_SECOND});
}

/* Sets the `profile` of each of the `count` versions. */
static void record_by_turns(struct simulation *simulation, unsigned runs, struct version *versions,
                            unsigned count)
{
    for (struct version *version = versions; version < versions + count; version++) {
        version->profile = profile_new();
        version->profile->window = SESSION_ALL_TIME;
        version->profile->finder = image_finder_new(NULL, NULL, NULL, NULL);
        version->builder = profile_builder_new(version->profile);
    }
    for (unsigned run = 0; run < runs * count; run++)
        record_run(simulation, &versions[run % count]);
    for (struct version *version = versions; version < versions + count; version++) {
        profile_builder_finish(version->builder);
        profile_select(version->profile, &(profile_selection){0}, false);
        profile_name_frames(version->profile);
    }
}

static const struct profile *record(struct simulation *simulation, unsigned runs, double growth)
{
    struct version version = {.growth = growth};
    record_by_turns(simulation, runs, &version, 1);
    return version.profile;
}

struct finding {
    enum gate_outcome outcome;
    bool has_verdict, has_row_verdict, blames_f3;
    struct run_advice advice;
};

static struct finding compare(const struct profile *before, const struct profile *after,
                              double limit_percent)
{
    struct table_request request = {
        .level = LEVEL_FUNCTION, .merging = MERGE_ALL_BUT_EVENTS, .keeps_runs = true};
    g_autoptr(profile_table) earlier = profile_table_new(&before->selected, &request);
    g_autoptr(profile_table) table = profile_table_new(&after->selected, &request);
    g_assert_true(profile_table_compare(table, earlier, PAIR_ACROSS_BUILDS, NULL));
    g_autoptr(GArray) gates = profile_table_gates(table, limit_percent, NULL);
    const struct gate *gate = &g_array_index(gates, struct gate, 0);

    struct finding finding = {
        .outcome = gate->outcome,
        .has_verdict = gate->total.kind != VERDICT_WITHIN_ERROR,
        .blames_f3 =
            gate->responsible->len > 0 && g_str_equal(row_name(gate->responsible->pdata[0]), "f3"),
        .advice = gate->advice,
    };
    for (unsigned i = 0; i < table->rows->len; i++)
        finding.has_row_verdict |=
            profile_table_verdict(table, table->rows->pdata[i], 0).kind != VERDICT_WITHIN_ERROR;
    return finding;
}

static unsigned ask_for_runs(struct simulation *simulation)
{
    unsigned runs = FIRST_RUNS;
    for (unsigned i = 0; i < simulation->machine->askings; i++) {
        g_autoptr(profile_t) before = record(simulation, runs, 0);
        g_autoptr(profile_t) after = record(simulation, runs, 0);
        unsigned needed = compare(before, after, LIMIT_PERCENT).advice.runs;
        runs = MAX(runs, needed);
    }
    return runs;
}

/* How many trials came out in each way. */
struct score {
    unsigned false_alarms, false_verdicts, false_row_verdicts; /* of the unchanged */
    unsigned caught, blamed, passed, sent_to_turns;            /* of the regression */
};

static void add_trial(struct score *score, const struct profile *same, const struct profile *before,
                      const struct profile *slower)
{
    /* With no allowance at all, only the margin keeps the gate from failing. */
    struct finding unchanged = compare(before, same, 0);
    score->false_alarms += unchanged.outcome == GATE_FAILED;
    score->false_verdicts += unchanged.has_verdict;
    score->false_row_verdicts += unchanged.has_row_verdict;

    struct finding changed = compare(before, slower, LIMIT_PERCENT);
    score->caught += changed.outcome == GATE_FAILED;
    score->blamed += changed.blames_f3;
    score->passed += changed.outcome == GATE_PASSED;
    score->sent_to_turns += changed.advice.needs_turns;
}

/* The gate must seldom be wrong, however the runs were made. */
static void check_errors(const char *how, struct score score)
{
    g_test_message("%s, of %d: %u false alarms, %u and %u false verdicts; %u caught, %u blamed, %u "
                   "passed, %u sent to take turns",
                   how, TRIALS, score.false_alarms, score.false_verdicts, score.false_row_verdicts,
                   score.caught, score.blamed, score.passed, score.sent_to_turns);
    g_assert_cmpuint(score.false_alarms, <=, TRIALS / 20);
    g_assert_cmpuint(score.false_verdicts, <=, TRIALS / 20);
    g_assert_cmpuint(score.false_row_verdicts, <=, TRIALS / 20);
    g_assert_cmpuint(score.passed, <=, TRIALS / 10);
    g_assert_cmpuint(score.blamed, >=, score.caught * 9 / 10);
}

static void test_machine(const void *data)
{
    const struct machine *machine = data;
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    struct simulation simulation = {.machine = machine, .chance = chance};
    struct score in_a_row = {0}, by_turns = {0};
    unsigned all_runs = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        unsigned runs = ask_for_runs(&simulation);
        all_runs += runs;
        g_autoptr(profile_t) same = record(&simulation, runs, 0);
        g_autoptr(profile_t) before = record(&simulation, runs, 0);
        g_autoptr(profile_t) slower = record(&simulation, runs, 0.1);
        add_trial(&in_a_row, same, before, slower);

        struct version versions[] = {{.growth = 0}, {.growth = 0}, {.growth = 0.1}};
        record_by_turns(&simulation, runs, versions, G_N_ELEMENTS(versions));
        add_trial(&by_turns, versions[0].profile, versions[1].profile, versions[2].profile);
        for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
            profile_free(versions[i].profile);
    }

    g_test_message("%u runs each", all_runs / TRIALS);
    check_errors("by turns", by_turns);
    check_errors("in a row", in_a_row);
    g_assert_cmpuint(by_turns.caught, >=, TRIALS * 9 / 10);

    /* Runs in a row are said to do only where the speed does not drift. */
    if (machine->spells > 0 || machine->step_chance > 0)
        g_assert_cmpuint(in_a_row.sent_to_turns, >=, TRIALS * 8 / 10);
    else
        g_assert_cmpuint(in_a_row.caught, >=, TRIALS * 9 / 10);
}

static void test_noise_is_told_from_a_change(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    struct simulation quiet = {.machine = &machines[0], .chance = chance};
    struct simulation noisy = {.machine = &machines[1], .chance = chance};
    g_autoptr(profile_t) steady = record(&quiet, FIRST_RUNS, 0), single = record(&quiet, 1, 0.1);
    g_autoptr(profile_t) alike = record(&quiet, FIRST_RUNS, 0),
                         unsteady = record(&noisy, FIRST_RUNS, 0);
    g_assert_false(compare(steady, alike, LIMIT_PERCENT).advice.is_too_noisy);
    g_assert_true(compare(steady, unsteady, LIMIT_PERCENT).advice.is_too_noisy);
    g_assert_cmpint(compare(steady, single, LIMIT_PERCENT).outcome, ==, GATE_FAILED);
    g_assert_cmpint(compare(unsteady, single, LIMIT_PERCENT).outcome, !=, GATE_FAILED);
}

static struct run_noise noise_of(const double *values, unsigned count)
{
    g_autoptr(GArray) list = g_array_append_vals(ARRAY_NEW(double), values, count);
    return run_noise_of(list);
}

static void test_drift_is_in_the_order_of_runs(void)
{
    enum { RUNS_MAX = 70 };
    double step[RUNS_MAX], zigzag[RUNS_MAX], equal[RUNS_MAX];
    for (unsigned count = 2; count <= RUNS_MAX; count++) {
        for (unsigned i = 0; i < count; i++) {
            step[i] = i < count / 2 ? 1e12 : 1.1e12;
            zigzag[i] = i % 2 == 1 ? 1e12 : 1.1e12;
            equal[i] = 1e12 / 3;
        }
        struct run_noise stepped = noise_of(step, count), mixed = noise_of(zigzag, count);
        g_assert_cmpfloat_with_epsilon(stepped.spread / mixed.spread, 1, 1e-5);
        g_assert_cmpfloat(mixed.drift, <, mixed.spread);
        if (count >= 16)
            g_assert_cmpfloat(stepped.drift, >, 2 * mixed.drift);
        g_assert_cmpfloat(noise_of(equal, count).spread + noise_of(equal, count).drift, ==, 0);
    }
}

/* The values are those of the usual printed tables. */
static void test_distributions(void)
{
    g_assert_cmpfloat_with_epsilon(student_quantile(0.025, 1), 12.706, 0.001);
    g_assert_cmpfloat_with_epsilon(student_quantile(0.025, 2), 4.303, 0.001);
    g_assert_cmpfloat_with_epsilon(student_quantile(0.01, 9), 2.821, 0.001);
    g_assert_cmpfloat_with_epsilon(student_quantile(0.0005, 30), 3.646, 0.001);
    g_assert_cmpfloat_with_epsilon(variance_upper_factor(10), 10 / 6.179, 0.01);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        g_test_add_data_func(machines[i].path, &machines[i], test_machine);
    g_test_add_func("/gate/noise-is-told-from-a-change", test_noise_is_told_from_a_change);
    g_test_add_func("/gate/drift-is-in-the-order-of-runs", test_drift_is_in_the_order_of_runs);
    g_test_add_func("/gate/distributions", test_distributions);
    return g_test_run();
}
