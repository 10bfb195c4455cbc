/* Numbers stacks as people tell them apart: by the function that they end in, and the lines of all
 * its callers. The numbers form a tree, which has the same roots as the profile's stacks. */
#pragma once

#include "profile/table.h"

typedef struct {
    const profile_table *table;
    prefix_tree tree;
    uint32_t *as_caller; /* by stack; 0 until known */
    GArray *pending;
} stack_paths;

/* Lines are as `table` shows them, which is borrowed. */
stack_paths stack_paths_make(const profile_table *table);
void stack_paths_clear(stack_paths *paths);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stack_paths, stack_paths_clear)

/* `stack` must have a frame. */
uint32_t stack_paths_number(stack_paths *paths, uint32_t stack);
