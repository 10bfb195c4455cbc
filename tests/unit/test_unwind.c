#include "unit.h"
#include "unwind/expression.h"
#include "unwind/rule.h"

#include <dwarf.h>

enum { SP = 7, PC = 16, STACK_ADDRESS = 0x1000 };
#define FAILS UINT64_MAX

static uint64_t evaluate(const uint8_t *code, size_t size, uint64_t pc)
{
    static const uint64_t stack[] = {11, 22, 33};
    struct unwind_memory memory = {STACK_ADDRESS, (const void *)stack, sizeof stack, 8,
                                   MISSED_NOTHING};
    struct unwind_registers registers = {0};
    registers_set(&registers, SP, STACK_ADDRESS);
    registers_set(&registers, PC, pc);

    uint64_t result;
    return expression_evaluate(code, size, &registers, &memory, NULL, &result) ? result : FAILS;
}

/* What linkers write for a PLT, whose stubs push a word at their eleventh byte. */
/* clang-format off */
#define PLT {DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, \
             DW_OP_lit3, DW_OP_shl, DW_OP_plus}
/* clang-format on */

static const struct expression {
    const char *path;
    uint8_t code[12];
    size_t size;
    uint64_t pc, result;
} expressions[] = {
    {"/expression/plt-before-push", PLT, 11, 0x2006, STACK_ADDRESS + 8},
    {"/expression/plt-after-push", PLT, 11, 0x200b, STACK_ADDRESS + 16},
    {"/expression/deref", {DW_OP_breg7, 16, DW_OP_deref, DW_OP_plus_uconst, 8}, 5, 0, 41},
    {"/expression/past-the-copy", {DW_OP_breg7, 17, DW_OP_deref}, 3, 0, FAILS},
    {"/expression/unknown-register", {DW_OP_breg3, 0}, 2, 0, FAILS},
    {"/expression/empty-stack", {DW_OP_lit1, DW_OP_plus}, 2, 0, FAILS},
    {"/expression/endless", {DW_OP_skip, 0xfd, 0xff}, 3, 0, FAILS},
};

static void test_expression(const void *data)
{
    const struct expression *row = data;
    g_assert_cmphex(evaluate(row->code, row->size, row->pc), ==, row->result);
}

static void test_random_expressions_end(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned evaluated = 0;
    for (int round = 0; round < 200000; round++) {
        uint8_t code[] = PLT;
        mutate(chance, code, sizeof code, 3);
        evaluated += evaluate(code, sizeof code, any_number(chance)) != FAILS;
    }
    g_assert_cmpuint(evaluated, >, 1000);
}

static void check_row(void *context, uint32_t offset, const struct rule *rule)
{
    int64_t *previous = context;
    g_assert_true(*previous < 0 ? offset == 0 : offset >= *previous);
    *previous = offset;
    for (unsigned i = 0; rule != NULL && i < rule->count; i++)
        g_assert_cmpuint(rule->recipes[i].column, <, unwind_arch_x86_64.column_count);
}

static void test_random_instructions_give_ordered_rows(void)
{
    static const uint8_t initial[] = {DW_CFA_def_cfa, SP, 8, DW_CFA_offset | PC, 1};
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 50000; round++) {
        uint8_t instructions[32] = {0};
        mutate(chance, instructions, sizeof instructions, below(chance, 20));
        struct cfi_function function = {
            .start = 0x1000,
            .size = 200,
            .code_alignment = 1,
            .data_alignment = -8,
            .return_column = PC,
            .section.word_size = 8,
            .initial_instructions = cursor_over(initial, sizeof initial),
            .instructions = cursor_over(instructions, sizeof instructions),
        };
        int64_t previous = -1;
        rule_compile(&unwind_arch_x86_64, &function, RULE_ALL_COLUMNS, check_row, &previous);
        g_assert_cmpint(previous, >=, 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(expressions); i++)
        g_test_add_data_func(expressions[i].path, &expressions[i], test_expression);
    g_test_add_func("/expression/random", test_random_expressions_end);
    g_test_add_func("/rule/random", test_random_instructions_give_ordered_rows);
    return g_test_run();
}
