/* Rules that are inferred from instructions are held to those that the compiler stated. */
#include "direct_table.h"
#include "unit.h"
#include "unwind/inference.h"
#include "unwind/x86_corrections.h"
#include "unwind/x86_decode.h"
#include "unwind/x86_switch.h"

struct score {
    unsigned asked, answered, wrong;
};

static bool read_code(void *file, uint64_t elf_address, void *buffer, size_t size)
{
    return elf_file_read_code(file, elf_address, buffer, size);
}

static void ask(binary *code, const struct rule *stated, uint64_t address, bool is_return,
                uint64_t start, struct score *score)
{
    struct rule rule;
    score->asked++;
    if (!rule_infer_x86_64((struct code_reader){.read = read_code, .context = binary_file(code)},
                           address, is_return, start, &rule))
        return;
    score->answered++;

    /* With a frame pointer, either register may be the base. */
    const struct recipe *saved = rule_recipe(&rule, 6), *truly_saved = rule_recipe(stated, 6);
    if ((rule.cfa.base == stated->cfa.base && rule.cfa.offset != stated->cfa.offset) ||
        (saved != NULL && (truly_saved == NULL || saved->offset != truly_saved->offset))) {
        score->wrong++;
        g_test_message("wrong at %" G_GINT64_MODIFIER "x%s", address,
                       start != 0 ? ", from the start" : "");
    }
}

static bool is_plain(const struct rule *rule)
{
    return rule != NULL && rule->cfa.kind == RECIPE_REGISTER && !rule_is_outermost(rule);
}

static void test_library(const void *name)
{
    if (unwind_arch_native() != &unwind_arch_x86_64) {
        g_test_skip("needs an x86-64 machine");
        return;
    }
    g_autofree char *command = g_strdup_printf("gcc -print-file-name=%s", (const char *)name);
    g_autofree char *path = NULL;
    g_assert_true(g_spawn_command_line_sync(command, &path, NULL, NULL, NULL));
    g_autoptr(binary) code = binary_new(elf_file_open(g_strchomp(path), NULL), path);
    g_autoptr(unwind_table) table = direct_table_new(code);
    g_autoptr(cfi_index) index = cfi_index_from_file(binary_file(code), CFI_EH_FRAME);
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);

    struct score from_start = {0}, from_returns = {0};
    struct cfi_function function = {0};
    while (cfi_index_lookup(index, cfi_index_next_start(index, function.start), &function)) {
        const struct rule *first = unwind_table_lookup(table, function.start, false);
        g_autofree uint8_t *bytes = g_malloc(function.size);
        g_assert_true(read_code(binary_file(code), function.start, bytes, function.size));

        struct x86_instruction in;
        for (uint64_t at = 0; is_plain(first) && first->cfa.offset == 8 && at < function.size;
             at += in.size) {
            g_assert_true(x86_decode(cursor_over(bytes + at, function.size - at), &in));
            bool is_padding = in.opcode == 0x90 || in.opcode == X86_TWO_BYTE + 0x1f,
                 is_call = in.opcode == 0xe8;
            const struct rule *stated = unwind_table_lookup(table, function.start + at, false);
            uint64_t address = function.start + at + (is_call ? in.size : 0);
            if (!is_padding && is_plain(stated) && below(chance, 100) == 0) {
                ask(code, stated, address, is_call, function.start, &from_start);
                ask(code, stated, address, is_call, 0, &from_returns);
            }
        }
    }

    const struct score scores[] = {from_start, from_returns};
    for (size_t i = 0; i < G_N_ELEMENTS(scores); i++) {
        g_test_message("%u asked, %u answered, %u wrong", scores[i].asked, scores[i].answered,
                       scores[i].wrong);
        g_assert_cmpuint(scores[i].answered, >, scores[i].asked * 8 / 10);
        g_assert_cmpuint(scores[i].wrong, <=, scores[i].answered / 500);
    }
}

static bool read_noise(void *noise, uint64_t address, void *buffer, size_t size)
{
    bool fits = address <= 4096 && size <= 4096 - address;
    if (fits)
        memcpy(buffer, (uint8_t *)noise + address, size);
    return fits;
}

static void test_noise_gives_a_sound_rule_or_none(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    uint8_t noise[4096];
    unsigned found = 0;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)g_rand_int(chance);

    for (uint64_t address = 1; address < sizeof noise; address++) {
        struct rule rule;
        if (!rule_infer_x86_64((struct code_reader){.read = read_noise, .context = noise}, address,
                               address % 2, below(chance, address), &rule))
            continue;
        g_assert_true(rule.cfa.base == 6 || rule.cfa.offset >= 8);
        found++;
    }
    g_assert_cmpuint(found, >, 0);
}

static void test_noise_gives_ordered_corrections(void)
{
    static const uint8_t pieces[][4] = {
        {0x55, 0x90, 0x90, 0x90}, {0x5d, 0x90, 0x90, 0xc3}, {0x48, 0x89, 0xf4, 0x90},
        {0x48, 0x83, 0xec, 0x18}, {0xff, 0xd7, 0x0f, 0x0b}, {0xeb, 0xf2, 0xff, 0xe0},
    };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned corrected = 0, resumed = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[48];
        for (size_t at = 0; at < sizeof bytes; at += sizeof *pieces)
            memcpy(bytes + at, pieces[below(chance, G_N_ELEMENTS(pieces))], sizeof *pieces);
        mutate(chance, bytes, sizeof bytes, 3);
        struct cursor code = cursor_over(bytes, below(chance, sizeof bytes) + 1);

        g_autoptr(GArray) corrections = ARRAY_NEW(struct rule_correction);
        if (round % 3 == 0)
            x86_correct_switches(code, 0, corrections);
        else
            x86_correct_constant_rule(code, 0, round % 3 == 1 ? 8 : 40, corrections);
        uint64_t previous = 0;
        ARRAY_FOR_EACH (struct rule_correction, correction, corrections) {
            g_assert_cmpuint(correction->elf_address, >=, previous);
            g_assert_cmpuint(correction->elf_address, <=, cursor_left(&code));
            g_assert_true(correction->kind != CORRECTION_OFFSET || correction->cfa_offset >= 8);
            previous = correction->elf_address;
        }
        corrected += corrections->len > 0;

        struct rule rule;
        if (x86_resuming_rule(code, below(chance, sizeof bytes), &rule)) {
            g_assert_false(rule_is_outermost(&rule));
            resumed++;
        }
    }
    g_assert_cmpuint(corrected, >, 1000);
    g_assert_cmpuint(resumed, >, 1000);
}

int main(int argc, char **argv)
{
    static const char *const libraries[] = {"libc.so.6", "libstdc++.so.6", "libglib-2.0.so.0",
                                            "libzstd.so.1"};
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        g_autofree char *path = g_strconcat("/inference/", libraries[i], NULL);
        g_test_add_data_func(path, libraries[i], test_library);
    }
    g_test_add_func("/inference/noise", test_noise_gives_a_sound_rule_or_none);
    g_test_add_func("/corrections/noise", test_noise_gives_ordered_corrections);
    return g_test_run();
}
