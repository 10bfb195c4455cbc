#include "profile/stack_paths.h"

stack_paths stack_paths_make(const profile_table *table)
{
    return (stack_paths){
        .table = table,
        .tree = prefix_tree_make(SESSION_STACK_ROOTS),
        .as_caller = g_new0(uint32_t, table->profile->stacks.nodes->len),
        .pending = ARRAY_NEW(uint32_t),
    };
}

void stack_paths_clear(stack_paths *paths)
{
    prefix_tree_clear(&paths->tree);
    g_free(paths->as_caller);
    g_array_unref(paths->pending);
}

/* The labels of callers are even, and those of innermost functions odd. */
static uint32_t path_of_callers(stack_paths *paths, uint32_t stack)
{
    g_array_set_size(paths->pending, 0);
    for (; stack >= SESSION_STACK_ROOTS && paths->as_caller[stack] == 0;
         stack = profile_stack_parent(paths->table->profile, stack))
        g_array_append_val(paths->pending, stack);

    uint32_t path = stack < SESSION_STACK_ROOTS ? stack : paths->as_caller[stack];
    for (unsigned i = paths->pending->len; i-- > 0;) {
        stack = g_array_index(paths->pending, uint32_t, i);
        path = prefix_tree_child(&paths->tree, path,
                                 profile_table_place(paths->table, stack)->index * 2);
        paths->as_caller[stack] = path;
    }
    return path;
}

uint32_t stack_paths_number(stack_paths *paths, uint32_t stack)
{
    const struct profile *profile = paths->table->profile;
    uint32_t callers = path_of_callers(paths, profile_stack_parent(profile, stack));
    return prefix_tree_child(&paths->tree, callers,
                             profile_stack_frame(profile, stack)->function->index * 2 + 1);
}
