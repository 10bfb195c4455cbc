#include "track/bpf_code.h"
#include "track/code_image.h"
#include "track/perf_decoder.h"
#include "track/task_table.h"
#include "unit.h"

enum { SPAN = 64 };

/* `model` holds each address's file offset, or 0. */
static void assert_space(const address_space *space, const uint64_t model[SPAN])
{
    for (uint64_t address = 0; address < SPAN; address++) {
        const struct mapping *found = address_space_find(space, address);
        g_assert_cmpuint(found ? address - found->start + found->file_offset : 0, ==,
                         model[address]);
    }
}

static void test_address_space_agrees_with_an_array(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(address_space) space = NULL;
    uint64_t model[SPAN] = {0};

    for (uint64_t round = 1; round < 3000; round++) {
        g_autoptr(address_space) child = address_space_share(space);
        g_autofree uint64_t *childs_model = g_memdup2(model, sizeof model);

        uint64_t start = below(chance, SPAN), end = start + below(chance, SPAN - start + 1) / 2;
        address_space_map(&space, (struct mapping){start, end, .file_offset = round * 1000});
        for (uint64_t address = start; address < end; address++)
            model[address] = round * 1000 + address - start;

        assert_space(space, model);
        assert_space(child, childs_model);
    }
}

static bool has_code(task_table *table, uint32_t pid, uint32_t tid)
{
    return address_space_find(task_table_thread(table, pid, tid, 0)->process->space, 0x1000);
}

static void ignore(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct process *process)
{
}

static void test_life_of_a_pid(void)
{
    g_autoptr(task_table) table = task_table_new(ignore, NULL);
#define APPLY(...) task_table_apply(table, &(struct task_event){__VA_ARGS__})

    APPLY(TASK_MAP, 10, 10, .mapping = {0x1000, .size = 0x1000});
    APPLY(TASK_FORK, 11, 11, .parent = {10, 10});
    APPLY(TASK_FORK, 11, 12, .parent = {11, 11});
    APPLY(TASK_EXIT, 11, 11, .time_ns = 1);
    g_assert_true(has_code(table, 11, 12));

    APPLY(TASK_EXEC, 10, 10, .text = "other");
    g_assert_false(has_code(table, 10, 10));
    g_assert_true(has_code(table, 11, 12));

    APPLY(TASK_EXIT, 11, 12, .time_ns = 2);
    APPLY(TASK_FORK, 11, 11, .parent = {10, 10});
    g_assert_false(has_code(table, 11, 11));
    g_assert_cmpstr(task_table_thread(table, 11, 11, 0)->comm, ==, "other");
}

struct raw_sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t chain_length, chain[2], abi, registers[2], stack_room, stack[2], stack_size;
};

static bool is_inside(const void *part, size_t size, const void *whole, size_t whole_size)
{
    size_t offset = (size_t)((const char *)part - (const char *)whole);
    return part == NULL || (offset <= whole_size && size <= whole_size - offset);
}

static void test_decoded_samples_point_inside_their_record(void)
{
    const struct raw_sample intact = {
        .header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof intact},
        .ip = 0x1234,
        .tid = 8,
        .chain_length = 2,
        .abi = PERF_SAMPLE_REGS_ABI_64,
        .stack_room = 16,
        .stack_size = 8,
    };
    struct perf_event_attr attr = {
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = 0x180,
    };
    g_autoptr(perf_decoder) decoder = perf_decoder_new();
    perf_decoder_add_event(decoder, &attr, 1);

    struct task_event event;
    const struct task_sample *sample = &event.sample;
    g_assert_cmpint(perf_decode(decoder, &intact, sizeof intact, &event), ==, PERF_DECODED);
    g_assert_true(event.tid == 8 && sample->runtime_address == 0x1234 && sample->stack_size == 8);

    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 100000; round++) {
        size_t size = sizeof intact - 8 * below(chance, 3);
        g_autofree void *record = g_memdup2(&intact, size);
        mutate(chance, record, size, 3);
        if (perf_decode(decoder, record, size, &event) != PERF_DECODED || event.type != TASK_SAMPLE)
            continue;
        g_assert_true(is_inside(sample->chain, 8 * sample->chain_length, record, size));
        g_assert_true(is_inside(sample->registers, 16, record, size));
        g_assert_true(is_inside(sample->stack, sample->stack_size, record, size));
    }
}

static void test_bpf_code_has_the_last_name_given(void)
{
    enum { SPACE = 200, BASE = 0x1000 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    bpf_code *code = bpf_code_new();
    const char *last[SPACE] = {0};

    for (unsigned round = 0; round < 2000; round++) {
        unsigned start = below(chance, SPACE - 20), size = 1 + below(chance, 20);
        g_autofree char *text = g_strdup_printf("program_%u", round);
        const char *name = below(chance, 4) != 0 ? g_intern_string(text) : NULL;
        bpf_code_set(code, BASE + start, size, name);
        for (unsigned at = start; at < start + size; at++)
            last[at] = name;

        /* What is left of a function that was partly replaced may have no name. */
        uint64_t offset, at = round % 2 == 0 ? start : below(chance, SPACE);
        struct code_image *image = bpf_code_locate(code, BASE + at, &offset);
        struct symbol found = {0};
        if (image != NULL)
            g_assert_true(code_image_function_at(image, offset, &found));
        if (image != NULL || at == start)
            g_assert_cmpstr(found.name, ==, last[at]);
    }
    bpf_code_free(code);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address-space/model", test_address_space_agrees_with_an_array);
    g_test_add_func("/tasks/life-of-a-pid", test_life_of_a_pid);
    g_test_add_func("/decoder/mutated", test_decoded_samples_point_inside_their_record);
    g_test_add_func("/bpf-code/last-name", test_bpf_code_has_the_last_name_given);
    return g_test_run();
}
