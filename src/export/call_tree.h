/* One event's stacks, merged by the names of their frames under the name of their thread. Names can
 * run to kilobytes and stacks share long prefixes, so this is far smaller than their text. */
#pragma once

#include "export/terms.h"

struct call_label {
    const char *name;   /* printable */
    const char *folded; /* as in a folded stack: without ";", and with _[k], _[j] or _[i] */
    enum code_kind kind;
    bool is_inlined;
};

struct call_node {
    const struct call_label *label; /* NULL for the root */
    uint32_t parent;
    uint32_t first_child, next_sibling; /* in the order of their labels; 0 for none */
    uint64_t self_samples;
    struct profile_amount total;
    uint64_t waiting_weight; /* the part of the total that was spent off the CPU */
};

typedef struct {
    GArray *nodes; /* the first is the root, and each comes after its parent */
    GPtrArray *labels;
} call_tree;

/* The tree borrows from `profile`. */
call_tree call_tree_make(struct profile *profile, const struct profile_event *event,
                         bool has_inlined_frames);
void call_tree_clear(call_tree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(call_tree, call_tree_clear)

static inline struct call_node *call_tree_node(const call_tree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, struct call_node, index);
}
