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

enum { FUNCTIONS = 30, SAMPLES_PER_RUN = 1000, FIRST_RUNS = 5, TRIALS = 100 };
#define LIMIT_PERCENT 5.0

/* It slows the whole of each run by a factor. */
static const struct machine {
    const char *path;
    double deviation;    /* of the factor's logarithm */
    double correlation;  /* of one run's with the one before */
    double upset_chance; /* that a run takes a third longer besides */
    unsigned
        askings; /* how often the gate is asked for runs, each time with those it last wanted */
} machines[] = {
    {.path = "/gate/quiet", .deviation = 0.002, .askings = 1},
    {.path = "/gate/noisy", .deviation = 0.05, .askings = 1},
    {.path = "/gate/busy-spells", .deviation = 0.04, .correlation = 0.5, .askings = 2},
    {.path = "/gate/upsets", .deviation = 0.02, .upset_chance = 0.03, .askings = 2},
};

struct simulation {
    const struct machine *machine;
    GRand *chance;
    double level; /* of the noise, in standard deviations */
};

static double normal(GRand *chance)
{
    return sqrt(-2 * log(1 - g_rand_double(chance))) * cos(2 * G_PI * g_rand_double(chance));
}

static double next_factor(struct simulation *simulation)
{
    const struct machine *machine = simulation->machine;
    simulation->level = machine->correlation * simulation->level +
                        sqrt(1 - pow(machine->correlation, 2)) * normal(simulation->chance);
    bool is_upset = g_rand_double(simulation->chance) < machine->upset_chance;
    return exp(machine->deviation * simulation->level) * (is_upset ? 4.0 / 3 : 1);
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
                .event = {.name = "clock", .period = NS_PER_MS, .flags = EVENT_NANOSECONDS});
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
    SESSION_PUT(sink, SESSION_TOTALS, .totals = {.wall_ns = NS_PER_SECOND, .watched_ns = 1});
}

static const struct profile *record(struct simulation *simulation, unsigned runs, double growth)
{
    struct profile *profile = profile_new();
    profile->window = SESSION_ALL_TIME;
    profile->finder = image_finder_new(NULL, NULL, NULL, NULL);
    profile_builder *builder = profile_builder_new(profile);
    struct session_sink sink = profile_builder_sink(builder);
    for (unsigned run = 0; run < runs; run++) {
        g_autofree char *id = g_strdup_printf("%u", run);
        SESSION_PUT(sink, SESSION_RUN,
                    .run = {.id = id,
                            .target = TARGET_COMMAND,
                            .target_name = "program",
                            .flags = RUN_IN_SERIES});
        put_definitions(sink);
        put_run(sink, simulation, growth);
    }
    profile_builder_finish(builder);
    profile_select(profile, &(profile_selection){0}, false);
    profile_name_frames(profile);
    return profile;
}

struct finding {
    bool has_failed, has_verdict, has_row_verdict, blames_f3, is_too_noisy;
    unsigned runs_needed;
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
        .has_failed = gate->outcome == GATE_FAILED,
        .has_verdict = gate->total.kind != VERDICT_WITHIN_ERROR,
        .blames_f3 =
            gate->responsible->len > 0 && g_str_equal(row_name(gate->responsible->pdata[0]), "f3"),
        .is_too_noisy = gate_is_too_noisy(gate),
        .runs_needed = gate->runs_needed,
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
        unsigned needed = compare(before, after, LIMIT_PERCENT).runs_needed;
        runs = MAX(runs, needed);
    }
    return runs;
}

static void test_machine(const void *machine)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    struct simulation simulation = {.machine = machine, .chance = chance};
    unsigned all_runs = 0, false_alarms = 0, verdicts = 0, row_verdicts = 0, caught = 0, blamed = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        unsigned runs = ask_for_runs(&simulation);
        all_runs += runs;
        g_autoptr(profile_t) before = record(&simulation, runs, 0);
        g_autoptr(profile_t) same = record(&simulation, runs, 0);
        g_autoptr(profile_t) slower = record(&simulation, runs, 0.1);

        /* With no allowance at all, only the margin keeps the gate from failing. */
        struct finding unchanged = compare(before, same, 0);
        false_alarms += unchanged.has_failed;
        verdicts += unchanged.has_verdict;
        row_verdicts += unchanged.has_row_verdict;
        struct finding changed = compare(before, slower, LIMIT_PERCENT);
        caught += changed.has_failed;
        blamed += changed.blames_f3;
    }
    g_test_message(
        "%u runs each; of %d: %u false alarms, %u and %u false verdicts, %u caught, %u blamed",
        all_runs / TRIALS, TRIALS, false_alarms, verdicts, row_verdicts, caught, blamed);
    g_assert_cmpuint(false_alarms, <=, TRIALS / 20);
    g_assert_cmpuint(verdicts, <=, TRIALS / 20);
    g_assert_cmpuint(row_verdicts, <=, TRIALS / 20);
    g_assert_cmpuint(caught, >=, TRIALS * 9 / 10);
    g_assert_cmpuint(blamed, >=, caught * 9 / 10);
}

static void test_noise_is_told_from_a_change(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    struct simulation quiet = {.machine = &machines[0], .chance = chance};
    struct simulation noisy = {.machine = &machines[1], .chance = chance};
    g_autoptr(profile_t) steady = record(&quiet, FIRST_RUNS, 0), single = record(&quiet, 1, 0.1);
    g_autoptr(profile_t) alike = record(&quiet, FIRST_RUNS, 0),
                         unsteady = record(&noisy, FIRST_RUNS, 0);
    g_assert_false(compare(steady, alike, LIMIT_PERCENT).is_too_noisy);
    g_assert_true(compare(steady, unsteady, LIMIT_PERCENT).is_too_noisy);
    g_assert_true(compare(steady, single, LIMIT_PERCENT).has_failed);
    g_assert_false(compare(unsteady, single, LIMIT_PERCENT).has_failed);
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
    g_test_add_func("/gate/distributions", test_distributions);
    return g_test_run();
}
