/* Numbers sequences of labels, so that each is its parent sequence and one more label.
 *
 * Stacks are interned with it. Most of a new stack is usually new, and its nodes then get
 * consecutive numbers. So a node's first guess for a child is the next node, and only the forks,
 * about one to a stack, need the hash table and its cache misses. */
#pragma once

#include "base/idmap.h"

struct prefix_node {
    uint32_t parent, label;
};

typedef struct {
    GArray *nodes; /* of prefix_node; the roots come first, and have no parent or label */
    idmap forks;
} prefix_tree;

prefix_tree prefix_tree_make(uint32_t root_count);

/* Also accepts a zeroed tree. */
void prefix_tree_clear(prefix_tree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(prefix_tree, prefix_tree_clear)

/* Returns the number of that child. A new one is the last in `nodes`. */
uint32_t prefix_tree_child(prefix_tree *tree, uint32_t parent, uint32_t label);

static inline struct prefix_node prefix_tree_node(const prefix_tree *tree, uint32_t number)
{
    return g_array_index(tree->nodes, struct prefix_node, number);
}
