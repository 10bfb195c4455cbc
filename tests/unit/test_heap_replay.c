/* What is live, what was at the peak and what was allocated, from scripted blocks. */
#include "profile/heap_replay.h"

#include "base/timespan.h"
#include "unit.h"

enum { STACKS = 8 };

struct amounts {
    uint64_t bytes[SESSION_HEAP_ROLES][STACKS];
    double variances[SESSION_HEAP_ROLES][STACKS];
};

static const struct profile_thread thread;

static void count(void *context, enum session_heap_role role, const struct heap_block *block,
                  struct profile_amount amount)
{
    struct amounts *amounts = context;
    amounts->bytes[role][block->stack] += amount.weight;
    amounts->variances[role][block->stack] += amount.variance;
}

static heap_replay *start(struct heap_summary *summary, struct amounts *amounts)
{
    return heap_replay_new(summary, (struct heap_counter){.count = count, .context = amounts});
}

static uint64_t sum_of(const uint64_t *by_stack)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < STACKS; i++)
        sum += by_stack[i];
    return sum;
}

/* Keeps every amount by stack, and copies them at each new peak. */
struct model {
    struct amounts amounts;
    uint64_t running[STACKS];
    uint64_t peak_ns, unknown_bytes;
};

static void allocate_any(heap_replay *replay, struct model *model, GArray *live,
                         struct heap_block block)
{
    heap_replay_allocate(replay, block);
    g_array_append_val(live, block);
    model->amounts.bytes[HEAP_ROLE_ALLOCATED][block.stack] += block.size;
    model->amounts.bytes[HEAP_ROLE_LIVE][block.stack] += block.size;
    model->running[block.stack] += block.size;
    if (sum_of(model->running) > sum_of(model->amounts.bytes[HEAP_ROLE_PEAK])) {
        memcpy(model->amounts.bytes[HEAP_ROLE_PEAK], model->running, sizeof model->running);
        model->peak_ns = block.time_ns;
    }
}

static void release_any(heap_replay *replay, struct model *model, GArray *live, GRand *chance,
                        uint64_t time_ns)
{
    unsigned index = below(chance, live->len);
    struct heap_block *block = &g_array_index(live, struct heap_block, index);
    struct session_release release = {
        .block = block->number, .kind = below(chance, 4) % 3, .time_ns = time_ns};
    if (release.kind == RELEASE_FREED && below(chance, 4) == 0)
        release.remaining = block->size / 2;
    heap_replay_release(replay, &release);

    uint64_t gone = block->size - release.remaining;
    model->running[block->stack] -= gone;
    model->amounts.bytes[HEAP_ROLE_LIVE][block->stack] -= release.kind != RELEASE_LEFT ? gone : 0;
    model->unknown_bytes += release.kind == RELEASE_UNKNOWN ? gone : 0;
    block->size = release.remaining;
    if (block->size == 0)
        g_array_remove_index_fast(live, index);
}

static void test_exact_blocks_against_a_model(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < 200; round++) {
        struct heap_summary summary = {0};
        struct amounts amounts = {0};
        struct model model = {0};
        heap_replay *replay = start(&summary, &amounts);
        g_autoptr(GArray) live = ARRAY_NEW(struct heap_block);

        uint64_t time_ns = 1, step_max_ns = UINT64_C(1000) << round % 20;
        for (uint64_t number = 1; number <= 500; number++) {
            time_ns += 1 + below(chance, step_max_ns);
            if (live->len > 0 && g_rand_boolean(chance))
                release_any(replay, &model, live, chance, time_ns);
            else
                allocate_any(replay, &model, live,
                             (struct heap_block){.number = number,
                                                 .thread = &thread,
                                                 .stack = below(chance, STACKS),
                                                 .size = 1 + below(chance, 100000),
                                                 .count = SESSION_ONE_BLOCK,
                                                 .spread_ns = any_number(chance),
                                                 .time_ns = time_ns});
        }
        bool is_running = round % 2 == 0;
        heap_replay_finish(replay, is_running);

        uint64_t *expected = model.amounts.bytes[HEAP_ROLE_LIVE];
        uint64_t exited_bytes = sum_of(expected) - sum_of(model.running);
        g_assert_cmpuint(summary.exited_bytes, ==, is_running ? exited_bytes : 0);
        if (is_running)
            memcpy(expected, model.running, sizeof model.running);
        g_assert_cmpmem(&amounts, sizeof amounts, &model.amounts, sizeof model.amounts);
        g_assert_cmpuint(summary.peak_ns, ==, model.peak_ns);
        g_assert_cmpuint(summary.unknown_bytes, ==, model.unknown_bytes);
        g_assert_cmpuint(heap_curve_highest(&summary.curve, 0, UINT64_MAX), ==,
                         sum_of(amounts.bytes[HEAP_ROLE_PEAK]));
        g_assert_cmpuint(summary.curve.highs->len, <=, HEAP_CURVE_STEPS_MAX);
        heap_curve_clear(&summary.curve);
    }
}

/* Every millisecond, a sample stands for 1000 blocks of 100 bytes. */
static struct amounts replay_steady_samples(uint64_t life_ns, unsigned stack_count)
{
    enum { SAMPLES = 100, APART_NS = 1000000 };
    struct heap_summary summary = {0};
    struct amounts amounts = {0};
    heap_replay *replay = start(&summary, &amounts);
    uint64_t freed = 0;
    for (uint64_t number = 1; number <= SAMPLES; number++) {
        while (freed + 1 < number && (freed + 1) * APART_NS + life_ns < number * APART_NS) {
            freed++;
            heap_replay_release(replay, &(struct session_release){
                                            .block = freed, .time_ns = freed * APART_NS + life_ns});
        }
        heap_replay_allocate(replay,
                             (struct heap_block){.number = number,
                                                 .thread = &thread,
                                                 .stack = number % stack_count,
                                                 .size = 100,
                                                 .count = UINT64_C(1000) * SESSION_ONE_BLOCK,
                                                 .spread_ns = APART_NS,
                                                 .time_ns = number * APART_NS});
    }
    while (++freed <= SAMPLES)
        heap_replay_release(replay, &(struct session_release){
                                        .block = freed, .time_ns = freed * APART_NS + life_ns});
    heap_replay_finish(replay, false);
    heap_curve_clear(&summary.curve);
    g_assert_cmpuint(summary.interval_bytes, ==, 99900);
    g_assert_cmpuint(sum_of(amounts.bytes[HEAP_ROLE_ALLOCATED]), ==, 10000000);
    g_assert_cmpuint(sum_of(amounts.bytes[HEAP_ROLE_LIVE]), ==, 0);
    return amounts;
}

/* A block is allocated every microsecond, so as many are live as its life has microseconds. */
static void test_brief_blocks_invent_no_peak(void)
{
    g_assert_cmpuint(replay_steady_samples(50, 1).bytes[HEAP_ROLE_PEAK][0], ==, 100);
    g_assert_cmpuint(replay_steady_samples(20000, 1).bytes[HEAP_ROLE_PEAK][0], ==, 2000);
    g_assert_cmpuint(replay_steady_samples(9999999, 1).bytes[HEAP_ROLE_PEAK][0], ==, 1000000);
}

static void test_only_the_ends_of_a_run_are_uncertain(void)
{
    double of_one_sample = 100.0 * 100 * 1000 * 999;
    g_assert_cmpfloat_with_epsilon(
        replay_steady_samples(50, 1).variances[HEAP_ROLE_ALLOCATED][0] / of_one_sample, 1, 0.001);
    g_assert_cmpfloat_with_epsilon(
        replay_steady_samples(50, 2).variances[HEAP_ROLE_ALLOCATED][0] / of_one_sample, 50, 0.001);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/heap/model", test_exact_blocks_against_a_model);
    g_test_add_func("/heap/brief-blocks", test_brief_blocks_invent_no_peak);
    g_test_add_func("/heap/variance", test_only_the_ends_of_a_run_are_uncertain);
    return g_test_run();
}
