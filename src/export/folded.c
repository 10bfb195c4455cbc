#include "export/folded.h"

#include "export/flame_tree.h"

#include <inttypes.h>

static const char *text_of(const flame_tree *tree, uint32_t node)
{
    return flame_tree_node(tree, node)->label->folded->printable;
}

/* Returns the node after `node` in preorder, or the root at the end. Takes off `line` the labels of
 * the nodes that it leaves. */
static uint32_t next_node(const flame_tree *tree, uint32_t node, GString *line)
{
    uint32_t next = flame_tree_node(tree, node)->first_child;
    while (next == CALL_TREE_ROOT && node != CALL_TREE_ROOT) {
        g_string_truncate(line, line->len - strlen(text_of(tree, node)) - 1);
        next = flame_tree_node(tree, node)->next_sibling;
        node = call_tree_node(&tree->calls, node).parent;
    }
    return next;
}

void export_folded(FILE *out, const profile_slice *slice, const struct profile_event *event,
                   bool has_inlined_frames)
{
    g_auto(flame_tree) tree = flame_tree_make(slice, event, has_inlined_frames);
    g_autoptr(GString) line = g_string_new(NULL); /* has a separator before every label */

    uint32_t node = next_node(&tree, CALL_TREE_ROOT, line);
    for (; node != CALL_TREE_ROOT; node = next_node(&tree, node, line)) {
        g_string_append(g_string_append_c(line, ';'), text_of(&tree, node));
        const struct call_amounts *amounts = call_tree_amounts(&tree.calls, node);
        uint64_t count =
            profile_event_is_heap(event) ? amounts->self_weight : amounts->self_samples;
        if (count > 0)
            fprintf(out, "%s %" PRIu64 "\n", line->str + 1, count);
    }
}
