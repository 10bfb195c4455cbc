#include "export/page_tree.h"

#include "export/terms.h"
#include "profile/difference.h"
#include "profile/places.h"

/* web/profile.js knows these numbers. */
enum role { ROLE_FUNCTION, ROLE_INLINED, ROLE_GROUP };

struct label {
    const char *name, *image;
    enum code_kind kind;
    enum role role;
};

/* One of the two profiles. Labels and nodes are 0 until known. */
struct side {
    struct profile *profile;
    enum code_kind *kinds;
    struct function_identity *identities; /* only in a comparison */
    const char **process_names;
    uint32_t *function_labels, *tally_nodes;

    /* For each stack: its node, and the node that its outermost frame then hung from. */
    struct memo {
        uint32_t node, top;
    } * memos;
};

struct page_tree {
    struct side sides[2];
    GArray *labels;
    GHashTable *labels_by_key;
    idmap inlined_labels;
    prefix_tree nodes;
    uint32_t *preorder; /* the final number of each node */
    GArray *pending;
    GPtrArray *places;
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
    return prefix_tree_child(&tree->nodes, parent, label);
}

static uint32_t function_label(page_tree *tree, struct side *side,
                               struct profile_function *function)
{
    uint32_t *known = &side->function_labels[function->index];
    if (*known == 0) {
        const struct function_identity *identity =
            side->identities != NULL ? &side->identities[function->index] : NULL;
        struct label label = {
            .name = identity != NULL ? identity->name : profile_function_name(function),
            .image = function->image->recorded.path,
            .kind = side->kinds[function->image->index],
            .role = ROLE_FUNCTION,
        };
        *known = intern_label(tree,
                              identity != NULL ? g_strconcat("function ", identity->key, NULL)
                                               : g_strdup_printf("%u", function->namesake->index),
                              label);
    }
    return *known;
}

static uint32_t inlined_label(page_tree *tree, struct side *side, const struct profile_place *place)
{
    enum code_kind kind = side->kinds[place->function->image->index];
    uint32_t *known = idmap_slot(&tree->inlined_labels, GPOINTER_TO_SIZE(place->inlined), kind);
    if (*known == 0)
        *known = intern_label(tree, g_strdup_printf("inlined %d %s", kind, place->inlined),
                              (struct label){.name = profile_place_name(place),
                                             .image = "",
                                             .kind = kind,
                                             .role = ROLE_INLINED});
    return *known;
}

static uint32_t add_frame(page_tree *tree, struct side *side, uint32_t node,
                          struct profile_frame *frame)
{
    g_ptr_array_set_size(tree->places, 0);
    for (const struct profile_place *place = profile_frame_place(frame);
         place != NULL && place->inlined != NULL; place = place->caller)
        g_ptr_array_add(tree->places, (void *)place);

    node = prefix_tree_child(&tree->nodes, node, function_label(tree, side, frame->function));
    for (unsigned i = tree->places->len; i-- > 0;)
        node = prefix_tree_child(&tree->nodes, node,
                                 inlined_label(tree, side, tree->places->pdata[i]));
    return node;
}

static uint32_t add_stack(page_tree *tree, struct side *side, uint32_t top, uint32_t leaf)
{
    const struct profile *profile = side->profile;
    uint32_t stack = leaf, node = top;
    g_array_set_size(tree->pending, 0);
    for (; stack >= SESSION_STACK_ROOTS &&
           (side->memos[stack].node == 0 || side->memos[stack].top != top);
         stack = profile_stack_parent(profile, stack))
        g_array_append_val(tree->pending, stack);

    const struct profile_image *image = profile_stack_frame(profile, leaf)->image;
    if (stack >= SESSION_STACK_ROOTS)
        node = side->memos[stack].node;
    else if (session_stack_is_cut(stack))
        node = group_node(tree, top, TERM_TRUNCATED, CODE_OTHER);
    else if (stack == STACK_FLAT)
        node =
            group_node(tree, top, text_base_name(image->recorded.path), side->kinds[image->index]);

    for (unsigned i = tree->pending->len; i-- > 0;) {
        stack = g_array_index(tree->pending, uint32_t, i);
        node = add_frame(tree, side, node, profile_stack_frame(profile, stack));
        side->memos[stack] = (struct memo){.node = node, .top = top};
    }
    return node;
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

static void add_side(page_tree *tree, struct side *side, struct profile *profile,
                     const struct profile *other)
{
    *side = (struct side){
        .profile = profile,
        .kinds = profile_code_kinds(profile),
        .identities = other != NULL ? profile_identify_functions(profile, other, true) : NULL,
        .process_names = name_processes(profile),
        .function_labels = g_new0(uint32_t, profile->functions->len),
        .tally_nodes = g_new0(uint32_t, profile->tallies->len),
        .memos = g_new0(struct memo, profile->stacks.nodes->len),
    };

    g_autofree uint32_t *tops = g_new0(uint32_t, profile->processes->len);
    for (unsigned i = 0; i < profile->tallies->len; i++) {
        const struct profile_tally *tally =
            &g_array_index(profile->tallies, struct profile_tally, i);
        uint32_t process = profile_context(profile, tally)->thread->process->index;
        if (tops[process] == 0 && other == NULL)
            tops[process] = group_node(tree, 0, side->process_names[process], CODE_OTHER);
        side->tally_nodes[i] = add_stack(tree, side, tops[process], tally->stack);
    }
}

/* A node comes after its parent, so one pass sizes the subtrees and another places them. */
static uint32_t *number_in_preorder(const prefix_tree *nodes)
{
    uint32_t count = nodes->nodes->len;
    g_autofree uint32_t *descendants = g_new0(uint32_t, count);
    for (uint32_t i = count; i-- > 1;)
        descendants[prefix_tree_node(nodes, i).parent] += descendants[i] + 1;

    g_autofree uint32_t *placed = g_new0(uint32_t, count);
    uint32_t *numbers = g_new0(uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = prefix_tree_node(nodes, i).parent;
        numbers[i] = numbers[parent] + 1 + placed[parent];
        placed[parent] += descendants[i] + 1;
    }
    return numbers;
}

page_tree *page_tree_new(struct profile *profile, struct profile *base)
{
    page_tree *tree = g_new0(page_tree, 1);
    tree->labels = ARRAY_NEW(struct label);
    tree->labels_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tree->nodes = prefix_tree_make(1);
    tree->pending = ARRAY_NEW(uint32_t);
    tree->places = g_ptr_array_new();

    intern_label(
        tree, g_strdup("root"),
        (struct label){.name = "all", .image = "", .kind = CODE_OTHER, .role = ROLE_GROUP});
    add_side(tree, &tree->sides[0], profile, base);
    if (base != NULL)
        add_side(tree, &tree->sides[1], base, profile);
    tree->preorder = number_in_preorder(&tree->nodes);
    return tree;
}

void page_tree_free(page_tree *tree)
{
    for (struct side *side = tree->sides; side < tree->sides + G_N_ELEMENTS(tree->sides); side++) {
        g_free(side->kinds);
        g_free(side->identities);
        g_free(side->process_names);
        g_free(side->function_labels);
        g_free(side->tally_nodes);
        g_free(side->memos);
    }
    g_array_unref(tree->labels);
    g_hash_table_unref(tree->labels_by_key);
    idmap_clear(&tree->inlined_labels);
    prefix_tree_clear(&tree->nodes);
    g_free(tree->preorder);
    g_array_unref(tree->pending);
    g_ptr_array_unref(tree->places);
    g_free(tree);
}

uint32_t page_tree_node_of(const page_tree *tree, const struct profile *profile,
                           const struct profile_tally *tally)
{
    const struct side *side = &tree->sides[profile != tree->sides[0].profile];
    size_t index = (size_t)(tally - &g_array_index(profile->tallies, struct profile_tally, 0));
    return tree->preorder[side->tally_nodes[index]];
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
    uint32_t count = tree->nodes.nodes->len;
    g_autofree struct prefix_node *nodes = g_new0(struct prefix_node, count);
    for (uint32_t i = 1; i < count; i++) {
        struct prefix_node node = prefix_tree_node(&tree->nodes, i);
        nodes[tree->preorder[i]] =
            (struct prefix_node){.parent = tree->preorder[node.parent], .label = node.label};
    }

    set(data->head, "nodeCount", number(count));
    write_labels(tree, data->head);
    write_levels(nodes, count, data);
    write_ranks(nodes, count, tree->labels->len, data);
}
