/* The order in which records leave the rings. ring_script.h explains the scripts and the results.
 */
#include "ring_script.h"
#include "script.h"
#include "unit.h"

static const struct script_test tests[] = {
    {
        .path = "/order/across-cpus-and-kinds",
        .script = "2 sample 3 10\n"
                  "6 sample 3 10\n"
                  "3 sample 0 11\n"
                  "4 sample 0 11\n"
                  "1 map 1 10\n"
                  "5 map 1 11\n"
                  "7 sample 2 12\n"
                  "9 drain\n",
        .expected = "1 map 10\n"
                    "2 sample 10\n"
                    "3 sample 11\n"
                    "4 sample 11\n"
                    "5 map 11\n"
                    "6 sample 10\n"
                    "7 sample 12\n"
                    "drained\n",
    },
    {
        .path = "/order/one-ring-keeps-its-own-at-equal-times",
        .script = "1 map 0 12\n"
                  "1 map 0 10\n"
                  "1 map 0 11\n"
                  "9 drain\n",
        .expected = "1 map 12\n"
                    "1 map 10\n"
                    "1 map 11\n"
                    "drained\n",
    },
    {
        .path = "/order/records-of-no-interest-are-passed-over",
        .script = "1 data-map 0 10\n"
                  "2 map 0 11\n"
                  "3 data-map 0 10\n"
                  "4 sample 1 11\n"
                  "9 drain\n",
        .expected = "2 map 11\n"
                    "4 sample 11\n"
                    "drained\n",
    },
    {
        .path = "/bound/later-records-wait-for-the-next-drain",
        .script = "1 sample 0 10\n"
                  "2 sample 1 11\n"
                  "3 sample 0 10\n"
                  "2 drain\n"
                  "2 drain\n"
                  "3 drain\n",
        .expected = "1 sample 10\n"
                    "2 sample 11\n"
                    "drained\n"
                    "drained\n"
                    "3 sample 10\n"
                    "drained\n",
    },
    /* The mapping reaches its ring after the drain has looked there, and before the sample is
       taken. */
    {
        .path = "/bound/keeps-a-sample-behind-its-mapping",
        .script = "4 sample 1 10\n"
                  "2 drain\n"
                  "3 map 0 10\n"
                  "5 drain\n",
        .expected = "drained\n"
                    "3 map 10\n"
                    "4 sample 10\n"
                    "drained\n",
    },
    {
        .path = "/wrap/a-record-straddles-the-end",
        .script = "1 sample 0 10 size=16000\n"
                  "1 drain\n"
                  "2 sample 0 11 size=1000\n"
                  "3 sample 0 12\n"
                  "3 drain\n",
        .expected = "1 sample 10\n"
                    "drained\n"
                    "2 sample 11\n"
                    "3 sample 12\n"
                    "drained\n",
    },
    {
        .path = "/wrap/only-the-header-is-before-the-end",
        .script = "1 sample 0 10 size=16376\n"
                  "1 drain\n"
                  "2 sample 0 11\n"
                  "2 drain\n",
        .expected = "1 sample 10\n"
                    "drained\n"
                    "2 sample 11\n"
                    "drained\n",
    },
    {
        .path = "/wrap/two-rings-at-once",
        .script = "1 sample 0 10 size=16000\n"
                  "2 sample 1 11 size=16000\n"
                  "2 drain\n"
                  "3 sample 1 12 size=1000\n"
                  "4 sample 0 13 size=1000\n"
                  "3 drain\n"
                  "4 drain\n",
        .expected = "1 sample 10\n"
                    "2 sample 11\n"
                    "drained\n"
                    "3 sample 12\n"
                    "drained\n"
                    "4 sample 13\n"
                    "drained\n",
    },
    {
        .path = "/lost/samples-are-counted-once-there-is-room",
        .script = "1 sample 0 10 size=10000\n"
                  "2 sample 0 11 size=10000\n"
                  "3 sample 0 12 size=10000\n"
                  "3 drain\n"
                  "4 sample 0 13 size=10000\n"
                  "4 drain\n",
        .expected = "1 sample 10\n"
                    "drained\n"
                    "4 lost 2\n"
                    "4 sample 13\n"
                    "drained\n",
    },
    /* The kernel reports the loss only at time 8, but the sample at time 6 already needs to know.
     */
    {
        .path = "/overflow/of-side-band-records-is-told-at-once-and-only-once",
        .script = "1 map 0 10 size=4000\n"
                  "2 map 0 11 size=4000\n"
                  "3 map 0 12 size=4000\n"
                  "4 map 0 13 size=4000\n"
                  "5 map 0 14 size=4000\n"
                  "6 sample 1 14\n"
                  "7 drain\n"
                  "8 map 0 15\n"
                  "9 drain\n",
        .expected = "1 map 10\n"
                    "2 map 11\n"
                    "3 map 12\n"
                    "4 map 13\n"
                    "4 side-band-lost\n"
                    "6 sample 14\n"
                    "drained\n"
                    "8 map 15\n"
                    "drained\n",
    },
    {
        .path = "/overflow/is-remembered-from-one-drain-to-the-next",
        .script = "1 map 0 10 size=4000\n"
                  "2 map 0 11 size=4000\n"
                  "3 map 0 12 size=4000\n"
                  "4 map 0 13 size=4000\n"
                  "5 map 0 14 size=4000\n"
                  "3 drain\n"
                  "6 map 0 15\n"
                  "6 drain\n",
        .expected = "1 map 10\n"
                    "2 map 11\n"
                    "3 map 12\n"
                    "drained\n"
                    "4 map 13\n"
                    "4 side-band-lost\n"
                    "6 map 15\n"
                    "drained\n",
    },
    /* Map 14 is dropped. The ring is nearly full again before the merge reaches that place. */
    {
        .path = "/overflow/is-not-put-off-by-a-second",
        .script = "1 map 0 10 size=4000\n"
                  "2 map 0 11 size=4000\n"
                  "3 map 0 12 size=4000\n"
                  "4 map 0 13 size=4000\n"
                  "5 map 0 14 size=4000\n"
                  "6 sample 1 14\n"
                  "1 drain\n"
                  "7 map 0 15 size=4000\n"
                  "7 drain\n",
        .expected = "1 map 10\n"
                    "drained\n"
                    "2 map 11\n"
                    "3 map 12\n"
                    "4 map 13\n"
                    "4 side-band-lost\n"
                    "6 sample 14\n"
                    "7 map 15\n"
                    "7 side-band-lost\n"
                    "drained\n",
    },
    {
        .path = "/overflow/not-while-the-longest-record-would-fit",
        .script = "1 map 0 10 size=4000\n"
                  "2 map 0 11 size=4000\n"
                  "3 map 0 12 size=4000\n"
                  "3 drain\n",
        .expected = "1 map 10\n"
                    "2 map 11\n"
                    "3 map 12\n"
                    "drained\n",
    },
};

/* Each round writes records of any size to any ring, and drains up to some time among them. What
 * two rounds write always fits, and the rings wrap many times. */
static void test_random_records_come_out_in_order(void)
{
    enum { ROUNDS = 1000, RECORDS_MAX = 12, WORDS_MAX = 50 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(GString) script = g_string_new("");
    g_autoptr(GString) expected = g_string_new("");
    unsigned time = 0;

    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned count = 1 + below(chance, RECORDS_MAX);
        unsigned until = time + (round + 1 < ROUNDS ? 1 + below(chance, count) : count);
        while (count-- > 0) {
            const char *verb = g_rand_boolean(chance) ? "sample" : "map";
            unsigned cpu = below(chance, RING_SCRIPT_CPUS);
            unsigned pid = below(chance, 1000);
            unsigned size = 64 + 8 * below(chance, WORDS_MAX);
            time++;
            g_string_append_printf(script, "%u %s %u %u size=%u\n", time, verb, cpu, pid, size);
            g_string_append_printf(expected, "%u %s %u\n", time, verb, pid);
            if (time == until)
                g_string_append(expected, "drained\n");
        }
        g_string_append_printf(script, "%u drain\n", until);
    }

    g_autofree char *actual = ring_script_play(script->str);
    g_assert_cmpstr(actual, ==, expected->str);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    script_add_tests(tests, G_N_ELEMENTS(tests), ring_script_play);
    g_test_add_func("/order/random", test_random_records_come_out_in_order);
    return g_test_run();
}
