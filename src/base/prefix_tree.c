#include "base/prefix_tree.h"

#include "base/array.h"

prefix_tree prefix_tree_make(uint32_t root_count)
{
    prefix_tree tree = {.nodes = g_array_set_size(ARRAY_NEW(struct prefix_node), root_count)};
    ARRAY_FOR_EACH (struct prefix_node, root, tree.nodes)
        root->parent = UINT32_MAX;
    return tree;
}

void prefix_tree_clear(prefix_tree *tree)
{
    g_clear_pointer(&tree->nodes, g_array_unref);
    idmap_clear(&tree->forks);
}

static uint32_t append(prefix_tree *tree, struct prefix_node node)
{
    return g_array_append_val(tree->nodes, node)->len - 1;
}

uint32_t prefix_tree_child(prefix_tree *tree, uint32_t parent, uint32_t label)
{
    struct prefix_node wanted = {.parent = parent, .label = label};
    if (parent + 1 == tree->nodes->len)
        return append(tree, wanted);

    struct prefix_node next = prefix_tree_node(tree, parent + 1);
    if (next.parent == parent && next.label == label)
        return parent + 1;

    uint32_t *number = idmap_slot(&tree->forks, parent, label);
    if (*number == 0)
        *number = append(tree, wanted);
    return *number;
}
