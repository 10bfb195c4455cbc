#include "event/machine.h"
#include "event/spec.h"
#include "unit.h"

static const struct example {
    const char *path, *text;
    const char *refusal; /* part of the message, or NULL */
    uint64_t period;
    bool kernel, user;
} examples[] = {
    {"/spec/bare", "cycles", NULL, 0, true, true},
    {"/spec/hexadecimal", "page-faults:0x10", NULL, 16, true, true},
    {"/spec/empty-field", "CPU_CLK_UNHALTED:100000::0:1", NULL, 100000, false, true},
    {"/spec/kernel-only", "cpu-clock:250000:0:1:0", NULL, 250000, true, false},
    {"/spec/unknown", "Cycles", .refusal = "Cannot find event Cycles"},
    {"/spec/zero", "cycles:0", .refusal = "Invalid count"},
    {"/spec/mask", "cycles:1000:5", .refusal = "Invalid unit mask 5"},
    {"/spec/no-mode", "cycles:1000:0:0:0", .refusal = "Invalid modes"},
    {"/spec/too-long", "cycles:1000:0:1:1:1", .refusal = "Invalid modes"},
};

static void test_example(const void *data)
{
    const struct example *row = data;
    g_autoptr(GError) error = NULL;
    struct event_spec spec;

    g_assert_cmpint(event_spec_parse(row->text, &spec, &error), ==, row->refusal == NULL);
    if (row->refusal != NULL) {
        g_assert_nonnull(strstr(error->message, row->refusal));
        return;
    }
    g_assert_cmpuint(spec.period, ==, row->period);
    g_assert_true(spec.kernel == row->kernel && spec.user == row->user);
}

static void test_mutated_specs_are_usable_or_refused(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 5000; round++) {
        char text[] = "cpu-clock:250000:0:1:1";
        text[below(chance, strlen(text))] = ":019x-, "[below(chance, 9)];

        g_autoptr(GError) error = NULL;
        struct event_spec spec;
        if (event_spec_parse(text, &spec, &error))
            g_assert_true((spec.kernel || spec.user) && (!spec.period || spec.period >= 10000));
        else
            g_assert_error(error, OPSIS_ERROR, ERROR_USAGE);
    }
}

static void test_repeats_collapse(void)
{
    const char *lists[] = {"faults:1,faults:2", "faults:1:0:1:1"};
    g_autoptr(GArray) specs = event_spec_parse_lists(lists, 2, NULL);
    g_assert_cmpuint(specs->len, ==, 2);
}

static void test_cpu_list_with_gaps(void)
{
    const int expected[] = {0, 2, 3, 4, 9};
    g_autoptr(GArray) cpus = machine_parse_cpus("0,2-4,9", NULL);
    g_assert_cmpmem(cpus->data, cpus->len * sizeof(int), expected, sizeof expected);
    g_assert_null(machine_parse_cpus("4-2", NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
        g_test_add_data_func(examples[i].path, &examples[i], test_example);
    g_test_add_func("/spec/mutated", test_mutated_specs_are_usable_or_refused);
    g_test_add_func("/spec/repeats", test_repeats_collapse);
    g_test_add_func("/machine/cpus", test_cpu_list_with_gaps);
    return g_test_run();
}
