#include "unwind/go_rules.h"

#include "base/array.h"

/* The scheduler enters these on a fresh stack, having put the goroutine aside. */
static bool is_outermost(const struct go_function *function)
{
    return function->is_top_frame || g_str_equal(function->symbol.name, "runtime.mcall");
}

/* With a link register, a frame ends with the return address. */
static struct rule rule_for_size(const struct unwind_arch *arch, int32_t size)
{
    int32_t word = (int32_t)arch->word_size;
    bool is_pushed = arch->link_column == 0;
    struct rule rule = {
        {NULL, size + (is_pushed ? word : 0), RECIPE_REGISTER, .base = arch->sp_column},
        .return_column = is_pushed ? arch->pc_column : arch->link_column};
    if (is_pushed || size > 0)
        rule.recipes[rule.count++] = (struct recipe){NULL, is_pushed ? -word : -size, RECIPE_AT_CFA,
                                                     .column = rule.return_column};
    return rule;
}

void go_rules_compile(const struct unwind_arch *arch, const go_table *table,
                      const struct go_function *function, rule_sink sink, void *context)
{
    struct rule outermost = {{.kind = RECIPE_REGISTER, .base = arch->sp_column},
                             arch->pc_column,
                             .count = 1,
                             .recipes = {{.kind = RECIPE_UNDEFINED, .column = arch->pc_column}}};
    sink(context, 0, is_outermost(function) ? &outermost : NULL);
    if (is_outermost(function) || function->switches_stacks)
        return;

    g_autoptr(GArray) sizes = go_table_frame_sizes(table, function);
    ARRAY_FOR_EACH (struct go_frame_size, row, sizes) {
        struct rule rule = rule_for_size(arch, CLAMP(row->size, 0, INT32_MAX / 2));
        sink(context, row->offset, row->size >= 0 ? &rule : NULL);
    }
}
