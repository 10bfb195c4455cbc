#include "export/folded.h"

#include "export/call_tree.h"

#include <inttypes.h>

void export_folded(FILE *out, struct profile *profile, const struct profile_event *event,
                   bool has_inlined_frames)
{
    g_auto(call_tree) tree = call_tree_make(profile, event, has_inlined_frames);
    g_autoptr(GString) line = g_string_new(NULL); /* has a separator before every label */

    for (uint32_t at = call_tree_node(&tree, 0)->first_child; at != 0;) {
        const struct call_node *node = call_tree_node(&tree, at);
        g_string_append(g_string_append_c(line, ';'), node->label->folded);
        if (node->self_samples > 0)
            fprintf(out, "%s %" PRIu64 "\n", line->str + 1, node->self_samples);

        for (at = node->first_child; at == 0 && node->label != NULL;
             node = call_tree_node(&tree, node->parent)) {
            g_string_truncate(line, line->len - strlen(node->label->folded) - 1);
            at = node->next_sibling;
        }
    }
}
