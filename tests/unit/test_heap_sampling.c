/* The preloaded library's choice of samples and its set of tracked blocks, on a scripted clock. */
#include "sampling.h"
#include "tracked.h"

#include "base/timespan.h"
#include "unit.h"

#include <math.h>
#include <sys/wait.h>

/* A place in a program that allocates blocks of one size, once in so many rounds. */
struct site {
    size_t size;
    unsigned rounds_apart, samples;
    double bytes, estimate;
};

static uint64_t now_ns = NS_PER_SECOND;

/* The last process's debt is long paid off. */
static void start_process(uint64_t seed)
{
    now_ns += 100000 * NS_PER_SECOND;
    sampling_multiplier = 0;
    sampling_start(seed, now_ns);
}

static void allocate(struct site *site, uintptr_t caller, struct pressure pressure)
{
    site->bytes += (double)site->size;
    if (sampling_skips(site->size, (void *)caller))
        return;
    struct draw draw = sampling_draw(site->size, (void *)caller, now_ns, pressure);
    if (draw.weight == 0)
        return;
    sampling_charge(heap_debt_of(2000, 0), now_ns);
    site->samples++;
    site->estimate +=
        (double)draw.weight * (double)site->size / (double)(site->size + HEAP_BLOCK_OVERHEAD);
}

static void run(struct site *sites, size_t count, unsigned rounds, uint64_t round_ns,
                struct pressure pressure)
{
    for (unsigned round = 0; round < rounds; round++, now_ns += round_ns) {
        for (size_t i = 0; i < count; i++) {
            if (round % sites[i].rounds_apart == 0)
                allocate(&sites[i], 0x401000 + i * 40, pressure);
        }
    }
}

static void test_small_program_is_exact(void)
{
    struct site sites[] = {{.size = 1, .rounds_apart = 1},
                           {.size = 300, .rounds_apart = 1},
                           {.size = 5 << 20, .rounds_apart = 10}};
    start_process(SEED);
    run(sites, G_N_ELEMENTS(sites), 150, 100, (struct pressure){0});
    for (size_t i = 0; i < G_N_ELEMENTS(sites); i++)
        g_assert_cmpfloat_with_epsilon(sites[i].estimate, sites[i].bytes, 0.01);
}

/* The sites repeat in step, which a fixed interval would lock on to. Each is sampled only a few
 * times in a run, so that any bias is large. */
static void test_weights_are_unbiased(const void *has_one_hash)
{
    enum { RUNS = 30000, SITES = 5 };
    double sums[SITES] = {0}, squares[SITES] = {0};
    for (unsigned seed = 0; seed < RUNS; seed++) {
        struct site sites[SITES] = {{.size = 1, .rounds_apart = 1},
                                    {.size = 112, .rounds_apart = 1},
                                    {.size = 80, .rounds_apart = 8},
                                    {.size = 3000, .rounds_apart = 64},
                                    {.size = 4080, .rounds_apart = 16}};
        start_process(seed);
        sampling_multiplier = has_one_hash != NULL ? 1 : sampling_multiplier;
        run(sites, SITES, 512, 100, (struct pressure){.debt = NS_PER_SECOND, .window_min = 4096});
        for (size_t i = 0; i < SITES; i++) {
            double error = sites[i].estimate / sites[i].bytes - 1;
            sums[i] += error;
            squares[i] += error * error;
        }
    }
    for (size_t i = 0; i < SITES; i++) {
        double standard_error = sqrt(squares[i]) / RUNS;
        g_assert_cmpfloat(standard_error, >, 0);
        g_assert_cmpfloat(standard_error, <, 0.02);
        g_assert_cmpfloat(fabs(sums[i] / RUNS), <, 4 * standard_error);
    }
}

static void test_busy_program_is_cheap_and_shows_its_leak(const void *has_one_hash)
{
    enum { ROUNDS = 2000000, ROUND_NS = 2000 };
    struct site sites[] = {{.size = 20000, .rounds_apart = 1}, {.size = 200, .rounds_apart = 20}};
    start_process(SEED);
    sampling_multiplier = has_one_hash != NULL ? 1 : sampling_multiplier;
    run(sites, G_N_ELEMENTS(sites), ROUNDS, ROUND_NS, (struct pressure){0});

    /* The debt that a program may run up at first is a few seconds. */
    uint64_t debt = (sites[0].samples + sites[1].samples) * heap_debt_of(2000, 0);
    g_assert_cmpuint(debt, <, (uint64_t)ROUNDS * ROUND_NS + 5 * NS_PER_SECOND);

    /* The leak has one byte in 2000. */
    g_assert_cmpuint(sites[1].samples, >, 50);
    for (size_t i = 0; i < G_N_ELEMENTS(sites); i++)
        g_assert_cmpfloat_with_epsilon(sites[i].estimate / sites[i].bytes, 1, 0.05);
}

static void test_huge_block_stands_for_itself(void)
{
    struct site site = {.size = (size_t)3 << 30, .rounds_apart = 1};
    start_process(SEED);
    run(&site, 1, 5, 100, (struct pressure){.debt = 1000 * NS_PER_SECOND});
    g_assert_cmpuint(site.samples, ==, 5);
    g_assert_cmpfloat_with_epsilon(site.estimate, site.bytes, 1);
}

static bool forget(const void *block)
{
    bool was_there = tracked_may_have(block) && tracked_remove(block);
    if (was_there)
        tracked_free_room();
    return was_there;
}

static void test_tracked_set_against_a_model(void)
{
    enum { ADDRESSES = 60000 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree bool *model = g_new0(bool, ADDRESSES);
    uint32_t count = 0;
    for (unsigned step = 0; step < 500000; step++) {
        unsigned index = below(chance, ADDRESSES);
        const void *block =
            (void *)(uintptr_t)(0x10000 + index * (index % 2 != 0 ? 16 : 4096) + 8 * (index % 2));
        count -= model[index];
        if (g_rand_boolean(chance)) {
            g_assert_true(tracked_add(block));
            model[index] = true;
            count++;
        } else {
            g_assert_cmpint(forget(block), ==, model[index]);
            model[index] = false;
        }
        g_assert_cmpuint(tracked_count(), ==, count);
    }
}

/* It runs in a child, which must start with an empty set. */
static void fill_and_empty(void)
{
    g_assert_cmpuint(tracked_count(), ==, 0);
    g_assert_false(forget((void *)48));

    /* A few addresses find their buckets full. */
    enum { TRIES = HEAP_TRACKED_MAX + 100 };
    uint32_t added = 0, removed = 0;
    for (uintptr_t i = 1; i <= TRIES; i++)
        added += tracked_add((void *)(i * 48));
    for (uintptr_t i = 1; i <= TRIES; i++)
        removed += forget((void *)(i * 48));
    g_assert_cmpuint(added, ==, HEAP_TRACKED_MAX);
    g_assert_cmpuint(removed, ==, HEAP_TRACKED_MAX);
    g_assert_cmpuint(tracked_count(), ==, 0);
}

static void test_child_has_a_set_of_its_own(void)
{
    g_assert_true(tracked_add((void *)48));
    pid_t child = fork();
    if (child == 0) {
        fill_and_empty();
        _exit(0);
    }
    int status;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_cmpint(status, ==, 0);
    g_assert_true(forget((void *)48));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_assert_true(tracked_prepare());
    g_test_add_func("/sampling/small-program", test_small_program_is_exact);
    g_test_add_data_func("/sampling/unbiased/own-hashes", NULL, test_weights_are_unbiased);
    g_test_add_data_func("/sampling/unbiased/one-hash", "", test_weights_are_unbiased);
    g_test_add_data_func("/sampling/busy-program/one-hash", "",
                         test_busy_program_is_cheap_and_shows_its_leak);
    g_test_add_data_func("/sampling/busy-program/own-hashes", NULL,
                         test_busy_program_is_cheap_and_shows_its_leak);
    g_test_add_func("/sampling/huge-block", test_huge_block_stands_for_itself);
    g_test_add_func("/tracked/model", test_tracked_set_against_a_model);
    g_test_add_func("/tracked/child", test_child_has_a_set_of_its_own);
    return g_test_run();
}
