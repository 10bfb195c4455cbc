/* Checks every row of call frame information in whole system libraries against libdw. */
#include "direct_table.h"
#include "unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

static bool same_cfa(const struct recipe *ours, Dwarf_Frame *frame)
{
    Dwarf_Op *ops;
    size_t count;
    g_assert_cmpint(dwarf_frame_cfa(frame, &ops, &count), ==, 0);
    if (count == 1 && ops[0].atom == DW_OP_bregx)
        return ours->kind == RECIPE_REGISTER && ours->base == ops[0].number &&
               ours->offset == (int64_t)ops[0].number2;
    return ours->kind == RECIPE_EXPRESSION && ours->expression[0] == ops[0].atom;
}

/* libdw spells every rule as an expression, and fills in the ABI's defaults where we keep none. */
static bool same_recipe(const struct recipe *ours, Dwarf_Frame *frame, unsigned column)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    g_assert_cmpint(dwarf_frame_register(frame, (int)column, room, &ops, &count), ==, 0);
    if (count == 0)
        return ours == NULL || (ours->kind == RECIPE_UNDEFINED && ops != NULL);

    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    if (ours == NULL)
        return column == unwind_arch_x86_64.sp_column && is_value && count == 2;
    if (ops[0].atom == DW_OP_regx)
        return ours->kind == RECIPE_REGISTER && ours->base == ops[0].number;
    if (ops != room)
        return ours->kind == (is_value ? RECIPE_EXPRESSION : RECIPE_AT_EXPRESSION) &&
               ours->expression[0] == ops[1].atom;

    int64_t offset = count - is_value > 1 ? (int64_t)ops[1].number : 0;
    return ours->kind == (is_value ? RECIPE_CFA : RECIPE_AT_CFA) && ours->offset == offset;
}

static bool same_rule(unwind_table *table, Dwarf_Frame *frame, uint64_t elf_address)
{
    const struct rule *rule = unwind_table_lookup(table, elf_address, false);
    bool is_signal_frame;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);

    bool agrees = rule != NULL && same_cfa(&rule->cfa, frame) &&
                  rule->return_column == return_column && rule->is_signal_frame == is_signal_frame;
    for (unsigned column = 0; agrees && column < unwind_arch_x86_64.column_count; column++)
        agrees = same_recipe(rule_recipe(rule, column), frame, column);
    return agrees;
}

/* Counts the rows that it compares in `rows`. */
static bool same_rules(unwind_table *table, Dwarf_CFI *oracle, uint64_t start, uint64_t end,
                       unsigned *rows)
{
    bool agrees = true;
    for (uint64_t row_end; start < end; start = row_end, ++*rows) {
        Dwarf_Frame *frame;
        g_assert_cmpint(dwarf_cfi_addrframe(oracle, start, &frame), ==, 0);
        dwarf_frame_info(frame, NULL, &row_end, NULL);
        row_end = CLAMP(row_end, start + 1, end);
        agrees &= same_rule(table, frame, start) && same_rule(table, frame, row_end - 1);
        free(frame);
    }
    return agrees;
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

    g_autoptr(elf_file) twin = elf_file_open(g_strchomp(path), NULL);
    g_assert_nonnull(twin);
    Dwarf_CFI *oracle = dwarf_getcfi_elf(elf_file_handle(twin));
    g_autoptr(cfi_index) index = cfi_index_from_file(twin, CFI_EH_FRAME);
    g_autoptr(binary) code = binary_new(elf_file_open(path, NULL), path);
    g_autoptr(unwind_table) table = direct_table_new(code);

    unsigned functions = 0, corrected = 0, rows = 0;
    struct cfi_function function = {0};
    while (cfi_index_lookup(index, cfi_index_next_start(index, function.start), &function)) {
        functions++;
        if (same_rules(table, oracle, function.start, function.start + function.size, &rows))
            continue;
        g_test_message("libdw has other rules for the function at 0x%" PRIx64, function.start);
        g_assert_true(direct_is_corrected(code, function.start));
        corrected++;
    }
    dwarf_cfi_end(oracle);

    /* Only a few functions in assembly, such as swapcontext(), have rules that do not fit. */
    g_assert_cmpuint(corrected, <=, 4 + functions / 500);

    /* The linker's search table says how many functions there are to be found. */
    struct elf_section search_table;
    g_assert_true(elf_file_section(twin, ".eh_frame_hdr", &search_table));
    cursor_seek(&search_table.bytes, 8);
    g_assert_cmpuint(functions, ==, cursor_u32(&search_table.bytes));
    g_test_message("%u rows in %u functions", rows, functions);
}

int main(int argc, char **argv)
{
    static const char *const libraries[] = {
        "libc.so.6",        "libm.so.6",      "ld-linux-x86-64.so.2", "libstdc++.so.6",
        "libglib-2.0.so.0", "libcrypto.so.3", "libzstd.so.1",
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        g_autofree char *path = g_strconcat("/rules/", libraries[i], NULL);
        g_test_add_data_func(path, libraries[i], test_library);
    }
    return g_test_run();
}
