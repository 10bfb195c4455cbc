/* The call tree as flame graph tools know it: one event's stacks, merged by the names of their
 * frames, under the name of their thread. */
#pragma once

#include "profile/call_tree.h"

struct flame_label {
    const char *name;                       /* printable */
    const struct dictionary_string *folded; /* without ";", and with _[k], _[j] or _[i] */
    enum code_kind kind;
    bool is_inlined;
};

struct flame_node {
    const struct flame_label *label;    /* NULL for the root */
    uint32_t first_child, next_sibling; /* in the order of their folded labels; 0 for none */
};

typedef struct {
    call_tree calls; /* summed */
    GArray *nodes;   /* a flame_node for each of its nodes */
    dictionary *names;
    GHashTable *labels; /* by the dictionary_function, or the name, that they are of */
} flame_tree;

/* Borrows `slice`. */
flame_tree flame_tree_make(const profile_slice *slice, const struct profile_event *event,
                           bool has_inlined_frames);
void flame_tree_clear(flame_tree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(flame_tree, flame_tree_clear)

static inline struct flame_node *flame_tree_node(const flame_tree *tree, uint32_t node)
{
    return &g_array_index(tree->nodes, struct flame_node, node);
}
