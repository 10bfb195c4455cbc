#include "emit/bpf_code.h"
#include "track/address_space.h"
#include "track/perf_decoder.h"
#include "unit.h"

#include <sys/mman.h>

enum { SPAN = 64 };

/* `model` holds the time of each address's mapping, which is also its file's number; or 0. */
static void assert_space(const address_space *space, const uint64_t model[SPAN],
                         uint32_t file_number)
{
    const struct mapping *next = NULL, *next_newer = NULL;
    uint64_t latest_ns = 0;
    for (uint64_t address = SPAN; address-- > 0;) {
        const struct mapping *found = address_space_find(space, address);
        g_assert_cmpuint(found != NULL ? found->since_ns : 0, ==, model[address]);
        next = found != NULL ? found : next;
        g_assert_true(address_space_next(space, address) == next);
        next_newer = model[address] > file_number ? found : next_newer;
        g_assert_true(address_space_next_newer(space, address, file_number) == next_newer);
        latest_ns = MAX(latest_ns, model[address]);
    }
    g_assert_cmpuint(address_space_latest_ns(space), ==, latest_ns);
}

/* Snapshots of many ages are kept, and some are given up, so that nodes are shared in every way. */
static void test_address_space_agrees_with_an_array(void)
{
    enum { SNAPSHOTS = 8 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    address_space *spaces[SNAPSHOTS] = {0};
    uint64_t models[SNAPSHOTS][SPAN] = {0};

    for (uint32_t round = 1; round < 5000; round++) {
        unsigned from = below(chance, SNAPSHOTS), to = below(chance, SNAPSHOTS);
        address_space *copy = address_space_ref(spaces[from]);
        address_space_unref(spaces[to]);
        spaces[to] = copy;
        memmove(models[to], models[from], sizeof models[to]);

        uint64_t start = below(chance, SPAN);
        uint64_t end = start + below(chance, SPAN - start + 1) / (1 + below(chance, 8));
        address_space_map(
            &spaces[to],
            &(struct mapping){.start = start, .end = end, .since_ns = round, .file_number = round});
        for (uint64_t address = start; address < end; address++)
            models[to][address] = round;

        for (unsigned i = 0; i < SNAPSHOTS; i++)
            assert_space(spaces[i], models[i], (uint32_t)models[i][below(chance, SPAN)]);
    }
    for (unsigned i = 0; i < SNAPSHOTS; i++)
        address_space_unref(spaces[i]);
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
        .header = {.type = PERF_RECORD_SAMPLE,
                   .misc = PERF_RECORD_MISC_USER,
                   .size = sizeof intact},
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

struct raw_mapping {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t identity[6], protection, flags;
    char path[8];
    uint64_t time_ns;
};

static const struct flagged_mapping {
    const char *path;
    uint32_t identity[6];
    uint64_t time_ns;
    bool has_asked, is_build_id;
} flagged_mappings[] = {
    {"/decoder/build-id/stray-flag", {254, 1, 1234, 0, 0x87654321, 0}, 5, false, false},
    {"/decoder/build-id/stray-flag-on-disk-8", {8, 1, 1234, 0, 0, 0}, 5, false, false},
    {"/decoder/build-id/asked-for", {8, 1, 1234, 0, 0, 0}, 5, true, true},
    {"/decoder/build-id/made-up-by-perf", {8, 1, 1234, 0, 0, 0}, 0, false, true},
    {"/decoder/build-id/injected", {20, 0x9e3779b9, 1, 2, 3, 4}, 5, false, true},
};

static void test_flagged_mapping(const void *data)
{
    const struct flagged_mapping *row = data;
    struct raw_mapping record = {
        .header = {.type = PERF_RECORD_MMAP2,
                   .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID,
                   .size = sizeof record},
        .protection = PROT_EXEC,
        .path = "/a",
        .time_ns = row->time_ns,
    };
    memcpy(record.identity, row->identity, sizeof record.identity);
    struct perf_event_attr attr = {
        .sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1, .build_id = row->has_asked};
    g_autoptr(perf_decoder) decoder = perf_decoder_new();
    perf_decoder_add_event(decoder, &attr, 1);

    struct task_event event;
    g_assert_cmpint(perf_decode(decoder, &record, sizeof record, &event), ==, PERF_DECODED);
    g_assert_cmpuint(event.mapping.build_id_size, ==,
                     row->is_build_id ? (uint8_t)row->identity[0] : 0);
    g_assert_cmpuint(event.mapping.inode, ==, row->is_build_id ? 0 : 1234);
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
        uint64_t at = round % 2 == 0 ? start : below(chance, SPACE);
        struct kernel_place place;
        if (bpf_code_locate(code, BASE + at, &place))
            g_assert_cmpstr(symtab_lookup(place.symbols, place.offset)->name, ==, last[at]);
        else if (at == start)
            g_assert_null(last[at]);
    }
    bpf_code_free(code);
}

static const char *bpf_name_at(bpf_code *code, uint64_t runtime_address)
{
    struct kernel_place place;
    if (!bpf_code_locate(code, runtime_address, &place))
        return NULL;
    return symtab_lookup(place.symbols, place.offset)->name;
}

static void test_later_bpf_code_replaces_nothing(void)
{
    bpf_code *code = bpf_code_new();
    bpf_code_set(code, 0x1000, 0x800, "recorded");
    bpf_code_add_current(code, 0xf00, 0x101, "over_its_start");
    bpf_code_add_current(code, 0x17ff, 0x100, "over_its_end");
    bpf_code_add_current(code, 0xe00, 0x200, "below");
    bpf_code_add_current(code, 0x1800, 0x10, "above");

    g_assert_cmpstr(bpf_name_at(code, 0xfff), ==, "below");
    g_assert_cmpstr(bpf_name_at(code, 0x1000), ==, "recorded");
    g_assert_cmpstr(bpf_name_at(code, 0x17ff), ==, "recorded");
    g_assert_cmpstr(bpf_name_at(code, 0x1800), ==, "above");
    g_assert_null(bpf_name_at(code, 0x1810));
    bpf_code_free(code);
}

static void test_kallsyms_shortens_only_assumed_sizes(void)
{
    bpf_code *code = bpf_code_new();
    bpf_code_set(code, 0x1000, 0x800, "recorded");
    bpf_code_read_kallsyms(code, "2000 t first\t[bpf]\n"
                                 "1400 t inside_recorded\t[bpf]\n"
                                 "f00 t below_recorded\t[bpf]\n"
                                 "2100 t second\t[bpf]\n");

    g_assert_cmpstr(bpf_name_at(code, 0xfff), ==, "below_recorded");
    g_assert_cmpstr(bpf_name_at(code, 0x1000), ==, "recorded");
    g_assert_cmpstr(bpf_name_at(code, 0x17ff), ==, "recorded");
    g_assert_null(bpf_name_at(code, 0x1800));
    g_assert_cmpstr(bpf_name_at(code, 0x20ff), ==, "first");
    g_assert_cmpstr(bpf_name_at(code, 0x2100), ==, "second");
    bpf_code_free(code);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address-space/model", test_address_space_agrees_with_an_array);
    g_test_add_func("/decoder/mutated", test_decoded_samples_point_inside_their_record);
    g_test_add_func("/bpf-code/last-name", test_bpf_code_has_the_last_name_given);
    g_test_add_func("/bpf-code/later", test_later_bpf_code_replaces_nothing);
    g_test_add_func("/bpf-code/kallsyms", test_kallsyms_shortens_only_assumed_sizes);
    for (size_t i = 0; i < G_N_ELEMENTS(flagged_mappings); i++)
        g_test_add_data_func(flagged_mappings[i].path, &flagged_mappings[i], test_flagged_mapping);
    return g_test_run();
}
