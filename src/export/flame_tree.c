#include "export/flame_tree.h"

static const char *suffix_of(const struct dictionary_function *function)
{
    if (function->code == NULL)
        return "_[i]";
    const struct profile_image *image = function->code->image;
    if (profile_image_is_kernel(image))
        return "_[k]";
    if (profile_image_is_source(image))
        return function->code->is_stub ? "" : "_[j]";
    return image->recorded.kind == IMAGE_JIT ? "_[j]" : "";
}

/* The folded format has no escapes, so its separator cannot appear in a name. */
static struct flame_label *add_label(flame_tree *tree, const void *key, const char *name,
                                     const char *suffix)
{
    const char *printable =
        dictionary_string(tree->names, *name != '\0' ? name : "[unknown]")->printable;
    g_autofree char *folded = g_strdelimit(g_strconcat(printable, suffix, NULL), ";", ':');

    struct flame_label *label = g_new(struct flame_label, 1);
    *label = (struct flame_label){
        .name = printable,
        .folded = dictionary_string(tree->names, folded),
        .kind = CODE_OTHER,
    };
    g_hash_table_insert(tree->labels, (void *)key, label);
    return label;
}

/* Of several labels that fold alike, a node keeps the first. */
static uint32_t add_node(flame_tree *tree, uint32_t parent, const struct flame_label *label)
{
    uint32_t node = call_tree_child(&tree->calls, parent, label->folded->number);
    if (node == tree->nodes->len)
        g_array_append_vals(tree->nodes, &(struct flame_node){.label = label}, 1);
    return node;
}

static uint32_t add_function(flame_tree *tree, uint32_t parent,
                             const struct dictionary_function *function, enum code_kind kind)
{
    struct flame_label *label = g_hash_table_lookup(tree->labels, function);
    if (label == NULL) {
        label = add_label(tree, function, function->name, suffix_of(function));
        label->kind = kind;
        label->is_inlined = function->code == NULL;
    }
    return add_node(tree, parent, label);
}

static uint32_t add_location(void *tree, uint32_t parent,
                             const struct dictionary_location *location)
{
    uint32_t node =
        add_function(tree, parent, dictionary_outermost_line(location)->function, location->kind);
    for (unsigned i = location->inlined_count; i-- > 0;)
        node = add_function(tree, node, location->lines[i].function, location->kind);
    return node;
}

/* Adds a node that is no function. `name` must outlive the tree. */
static uint32_t add_mark(flame_tree *tree, uint32_t parent, const char *name)
{
    return add_node(tree, parent,
                    g_hash_table_lookup(tree->labels, name) ?: add_label(tree, name, name, ""));
}

static int compare_descending(const void *left, const void *right, void *data)
{
    const flame_tree *tree = data;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(call_tree_node(&tree->calls, a).parent, call_tree_node(&tree->calls, b).parent)
               ?: strcmp(flame_tree_node(tree, b)->label->folded->printable,
                         flame_tree_node(tree, a)->label->folded->printable);
}

static void link_children(flame_tree *tree)
{
    g_autoptr(GArray) sorted = ARRAY_NEW(uint32_t);
    for (uint32_t i = 1; i < tree->nodes->len; i++)
        g_array_append_val(sorted, i);
    g_array_sort_with_data(sorted, compare_descending, tree);

    ARRAY_FOR_EACH (uint32_t, node, sorted) {
        struct flame_node *parent =
            flame_tree_node(tree, call_tree_node(&tree->calls, *node).parent);
        flame_tree_node(tree, *node)->next_sibling = parent->first_child;
        parent->first_child = *node;
    }
}

flame_tree flame_tree_make(const profile_slice *slice, const struct profile_event *event,
                           bool has_inlined_frames)
{
    const struct profile *profile = slice->profile;
    flame_tree tree = {
        .calls = call_tree_make(),
        .nodes = g_array_set_size(ARRAY_NEW(struct flame_node), 1),
        .names = dictionary_new(slice, has_inlined_frames ? DETAIL_LINES : DETAIL_FUNCTIONS),
        .labels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    g_autoptr(stack_adder) stacks = stack_adder_new(profile, tree.names, add_location, &tree);

    SLICE_FOR_EACH (tally, slice) {
        const struct profile_context *context = profile_context(profile, tally);
        if (context->event != event)
            continue;
        uint32_t top = add_mark(&tree, CALL_TREE_ROOT, context->thread->comm);
        if (session_stack_is_cut(profile_stack_root(profile, tally->stack)))
            top = add_mark(&tree, top, TRUNCATED_NAME);
        call_tree_count(&tree.calls, stack_adder_add(stacks, top, tally->stack), profile, tally);
    }
    call_tree_sum(&tree.calls);
    link_children(&tree);
    return tree;
}

void flame_tree_clear(flame_tree *tree)
{
    call_tree_clear(&tree->calls);
    g_array_unref(tree->nodes);
    dictionary_free(tree->names);
    g_hash_table_unref(tree->labels);
}
