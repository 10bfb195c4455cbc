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
    if (is_pushed && size > 0)
        rule.recipes[rule.count++] =
            (struct recipe){NULL, -2 * word, RECIPE_AT_CFA, .column = arch->fp_column};
    return rule;
}

/* One that moves to the thread's own stack leaves its frame pointer on the goroutine's, if it has a
 * frame. That holds between its prologue and its epilogue. */
static void pass_switching_row(const struct unwind_arch *arch, uint32_t start, uint32_t end,
                               rule_sink sink, void *context)
{
    enum { PROLOGUE_MAX = 16, EPILOGUE_MAX = 8 };
    if (arch != &unwind_arch_x86_64 || (uint64_t)start + PROLOGUE_MAX + EPILOGUE_MAX >= end)
        return;
    struct rule rule = rule_for_size(arch, (int32_t)arch->word_size);
    rule.cfa.base = arch->fp_column;
    sink(context, start + PROLOGUE_MAX, &rule);
    sink(context, end - EPILOGUE_MAX, NULL);
}

void go_rules_compile(const struct unwind_arch *arch, const go_table *table,
                      const struct go_function *function, rule_sink sink, void *context)
{
    struct rule outermost = {{.kind = RECIPE_REGISTER, .base = arch->sp_column},
                             arch->pc_column,
                             .count = 1,
                             .recipes = {{.kind = RECIPE_UNDEFINED, .column = arch->pc_column}}};
    sink(context, 0, is_outermost(function) ? &outermost : NULL);
    if (is_outermost(function))
        return;

    g_autoptr(GArray) sizes = go_table_frame_sizes(table, function);
    ARRAY_FOR_EACH (struct go_frame_size, row, sizes) {
        struct rule rule = rule_for_size(arch, CLAMP(row->size, 0, INT32_MAX / 2));
        bool is_last = row == &g_array_index(sizes, struct go_frame_size, sizes->len - 1);
        if (!function->switches_stacks)
            sink(context, row->offset, row->size >= 0 ? &rule : NULL);
        else if (row->size > 0)
            pass_switching_row(arch, row->offset,
                               is_last ? (uint32_t)function->symbol.size : row[1].offset, sink,
                               context);
    }
}
