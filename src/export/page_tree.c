#include "export/page_tree.h"

#include "profile/call_tree.h"
#include "profile/difference.h"

/* web/profile.js knows these numbers. */
enum role { ROLE_FUNCTION, ROLE_INLINED, ROLE_GROUP };

struct label {
    const char *name, *image;
    enum code_kind kind;
    enum role role;
};

/* One of the two profiles. */
struct side {
    page_tree *tree;
    const profile_slice *slice;
    dictionary *names;
    struct function_identity *identities; /* only in a comparison */
    const char **process_names;
    uint32_t *function_labels; /* 0 until known */
    idmap inlined_labels;      /* dictionary_function and code_kind -> label */
    uint32_t *tally_nodes, *tally_nodes_without_internals;
};

struct page_tree {
    struct side sides[2];
    GArray *labels;
    GHashTable *labels_by_key;
    call_tree calls;
    uint32_t *preorder; /* the final number of each node */
};

/* Takes `key`. */
static uint32_t intern_label(page_tree *tree, char *key, struct label label)
{
    void *index;
    if (!g_hash_table_lookup_extended(tree->labels_by_key, key, NULL, &index)) {
        index = GUINT_TO_POINTER(g_array_append_val(tree->labels, label)->len - 1);
        g_hash_table_insert(tree->labels_by_key, g_steal_pointer(&key), index);
    }
    g_free(key);
    return GPOINTER_TO_UINT(index);
}

static uint32_t group_node(page_tree *tree, uint32_t parent, const char *name, enum code_kind kind)
{
    uint32_t label =
        intern_label(tree, g_strdup_printf("group %d %s", kind, name),
                     (struct label){.name = name, .image = "", .kind = kind, .role = ROLE_GROUP});
    return call_tree_child(&tree->calls, parent, label);
}

static uint32_t function_label(struct side *side, const struct dictionary_location *location)
{
    const struct profile_function *function = location->function;
    uint32_t *known = &side->function_labels[function->index];
    if (*known != 0)
        return *known;

    struct label label = {
        .name = dictionary_outermost_line(location)->function->name,
        .image = function->image->recorded.path,
        .kind = location->kind,
        .role = ROLE_FUNCTION,
    };
    if (side->identities != NULL) {
        const struct function_identity *identity = &side->identities[function->index];
        label.name = identity->name;
        *known = intern_label(side->tree, g_strconcat("function ", identity->key, NULL), label);
    } else {
        *known = intern_label(side->tree, g_strdup_printf("%u", function->namesake->index), label);
    }
    return *known;
}

static uint32_t inlined_label(struct side *side, const struct dictionary_function *function,
                              enum code_kind kind)
{
    uint32_t *known = idmap_slot(&side->inlined_labels, function->number, kind);
    if (*known == 0) {
        struct label label = {
            .name = function->name, .image = "", .kind = kind, .role = ROLE_INLINED};
        *known = intern_label(side->tree, g_strdup_printf("inlined %d %s", kind, function->mangled),
                              label);
    }
    return *known;
}

static uint32_t add_location(void *context, uint32_t parent,
                             const struct dictionary_location *location)
{
    struct side *side = context;
    call_tree *calls = &side->tree->calls;
    uint32_t node = call_tree_child(calls, parent, function_label(side, location));
    for (unsigned i = location->inlined_count; i-- > 0;)
        node = call_tree_child(calls, node,
                               inlined_label(side, location->lines[i].function, location->kind));
    return node;
}

/* Returns the node that the outermost frame of `stack` hangs from: `top`, or a group below that. */
static uint32_t node_above(struct side *side, uint32_t top, uint32_t stack)
{
    uint32_t root = profile_stack_root(side->slice->profile, stack);
    if (session_stack_is_cut(root))
        return group_node(side->tree, top, TRUNCATED_NAME, CODE_OTHER);
    if (root != STACK_FLAT)
        return top;
    const struct profile_image *image = profile_stack_frame(side->slice->profile, stack)->image;
    return group_node(side->tree, top, text_base_name(image->recorded.path),
                      dictionary_code_kind(side->names, image));
}

/* A script is better known by the name of its main thread than by that of its interpreter. */
static const char **name_processes(const struct profile *profile)
{
    const char **names = g_new0(const char *, profile->processes->len);
    for (unsigned i = 0; i < profile->threads->len; i++) {
        const struct profile_thread *thread = profile->threads->pdata[i];
        const struct profile_process *process = thread->process;
        const char **name = &names[process->index];
        if (thread->tid == process->pid && *thread->comm != '\0')
            *name = thread->comm;
        else if (*name == NULL && process->application != NULL)
            *name = text_base_name(process->application->recorded.path);
    }
    for (unsigned i = 0; i < profile->processes->len; i++)
        names[i] = names[i] ?: "[unknown]";
    return names;
}

static void add_side(page_tree *tree, struct side *side, const profile_slice *slice,
                     const profile_slice *other)
{
    const struct profile *profile = slice->profile;
    *side = (struct side){
        .tree = tree,
        .slice = slice,
        .names = dictionary_new(slice, DETAIL_LINES),
        .identities = other != NULL ? profile_identify_functions(slice, other, true) : NULL,
        .process_names = name_processes(profile),
        .function_labels = g_new0(uint32_t, profile->functions->len),
        .tally_nodes = g_new0(uint32_t, slice->tallies->len),
        .tally_nodes_without_internals = g_new0(uint32_t, slice->tallies->len),
    };

    g_autoptr(stack_adder) stacks = stack_adder_new(profile, side->names, add_location, side);
    g_autofree uint32_t *tops = g_new0(uint32_t, profile->processes->len);
    for (unsigned i = 0; i < slice->tallies->len; i++) {
        const struct profile_tally *tally = profile_slice_tally(slice, i);
        uint32_t process = profile_context(profile, tally)->thread->process->index;
        if (tops[process] == CALL_TREE_ROOT && other == NULL)
            tops[process] =
                group_node(tree, CALL_TREE_ROOT, side->process_names[process], CODE_OTHER);
        uint32_t above = node_above(side, tops[process], tally->stack);
        side->tally_nodes[i] = stack_adder_add(stacks, above, tally->stack);
        if (tally->stack_without_internals != 0)
            side->tally_nodes_without_internals[i] =
                stack_adder_add(stacks, above, tally->stack_without_internals);
    }
}

page_tree *page_tree_new(const profile_slice *slice, const profile_slice *base)
{
    page_tree *tree = g_new0(page_tree, 1);
    tree->labels = ARRAY_NEW(struct label);
    tree->labels_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tree->calls = call_tree_make();

    struct label root = {.name = "all", .image = "", .kind = CODE_OTHER, .role = ROLE_GROUP};
    intern_label(tree, g_strdup("root"), root);
    add_side(tree, &tree->sides[0], slice, base);
    if (base != NULL)
        add_side(tree, &tree->sides[1], base, slice);
    tree->preorder = call_tree_preorder(&tree->calls);
    return tree;
}

void page_tree_free(page_tree *tree)
{
    for (struct side *side = tree->sides; side < tree->sides + G_N_ELEMENTS(tree->sides); side++) {
        dictionary_free(side->names);
        g_free(side->identities);
        g_free(side->process_names);
        g_free(side->function_labels);
        idmap_clear(&side->inlined_labels);
        g_free(side->tally_nodes);
        g_free(side->tally_nodes_without_internals);
    }
    g_array_unref(tree->labels);
    g_hash_table_unref(tree->labels_by_key);
    call_tree_clear(&tree->calls);
    g_free(tree->preorder);
    g_free(tree);
}

uint32_t page_tree_node_of(const page_tree *tree, const profile_slice *slice,
                           const struct profile_tally *tally, bool hides_internals)
{
    const struct side *side = &tree->sides[slice != tree->sides[0].slice];
    const uint32_t *nodes =
        hides_internals ? side->tally_nodes_without_internals : side->tally_nodes;
    return tree->preorder[nodes[tally - profile_slice_tally(slice, 0)]];
}

uint32_t page_tree_label_of(const page_tree *tree, const struct profile_function *function)
{
    return tree->sides[0].function_labels[function->index];
}

const char *page_tree_process_name(const page_tree *tree, const struct profile_process *process)
{
    return tree->sides[0].process_names[process->index];
}

static void write_labels(const page_tree *tree, json_t *head)
{
    json_t *labels = json_array(), *images = json_array();
    g_auto(idmap) image_numbers = {0};
    ARRAY_FOR_EACH (struct label, label, tree->labels) {
        uint32_t *image = idmap_slot(&image_numbers, GPOINTER_TO_SIZE(label->image), 0);
        if (*image == 0) {
            json_array_append_new(images, printable(label->image));
            *image = (uint32_t)json_array_size(images);
        }
        json_array_append_new(labels, json_pack("[o,i,i,i]", printable(label->name), *image - 1,
                                                label->kind, label->role));
    }
    set(head, "labels", labels);
    set(head, "images", images);
}

static void write_levels(const struct prefix_node *nodes, uint32_t count, page_data *data)
{
    g_autofree uint64_t *levels = g_new0(uint64_t, count);
    for (uint32_t i = 1; i < count; i++) {
        for (uint32_t at = i - 1; at != nodes[i].parent; at = nodes[at].parent)
            levels[i]++;
    }
    page_data_add_column(data, "levels", levels, count);
}

static void write_ranks(const struct prefix_node *nodes, uint32_t count, uint32_t label_count,
                        page_data *data)
{
    g_auto(idmap) known = {0};
    g_autofree uint32_t *callee_counts = g_new0(uint32_t, label_count);
    g_autofree uint64_t *ranks = g_new0(uint64_t, count);
    g_autoptr(GArray) novelties = ARRAY_NEW(uint64_t);

    for (uint32_t i = 1; i < count; i++) {
        uint64_t caller = nodes[nodes[i].parent].label, label = nodes[i].label;
        uint32_t *rank = idmap_slot(&known, caller, nodes[i].label);
        ranks[i] = *rank;
        if (*rank == 0) {
            *rank = ++callee_counts[caller];
            g_array_append_val(novelties, label);
        }
    }
    page_data_add_column(data, "ranks", ranks, count);
    page_data_add_column(data, "novelties", (void *)novelties->data, novelties->len);
}

void page_tree_write(const page_tree *tree, page_data *data)
{
    uint32_t count = call_tree_size(&tree->calls);
    g_autofree struct prefix_node *nodes = g_new0(struct prefix_node, count);
    for (uint32_t i = 1; i < count; i++) {
        struct prefix_node node = call_tree_node(&tree->calls, i);
        nodes[tree->preorder[i]] =
            (struct prefix_node){.parent = tree->preorder[node.parent], .label = node.label};
    }

    set(data->head, "nodeCount", number(count));
    write_labels(tree, data->head);
    write_levels(nodes, count, data);
    write_ranks(nodes, count, tree->labels->len, data);
}
