#include "export/call_tree.h"

#include "base/text.h"
#include "profile/places.h"

struct grower {
    struct profile *profile;
    call_tree *tree;
    bool has_inlined_frames;
    const enum code_kind *kinds;
    idmap children;             /* folded label and parent -> node */
    GHashTable *known_labels;   /* by the function or the comm that they name */
    GHashTable *inlined_labels; /* by mangled name */
    GPtrArray *path;            /* the labels of the tally at hand, innermost first */
};

static const char *suffix_of(const struct profile_image *image)
{
    if (profile_image_is_kernel(image))
        return "_[k]";
    return image->recorded.kind == IMAGE_JIT ? "_[j]" : "";
}

/* The folded format has no escapes, so its separator cannot appear in a name. */
static struct call_label *make_label(struct grower *grower, const char *name, const char *suffix,
                                     enum code_kind kind)
{
    g_autofree char *printable = text_printable(*name != '\0' ? name : "[unknown]");
    g_autofree char *folded = g_strdelimit(g_strconcat(printable, suffix, NULL), ";", ':');

    struct call_label label = {
        .name = profile_keep(grower->profile, printable),
        .folded = profile_keep(grower->profile, folded),
        .kind = kind,
        .is_inlined = g_str_equal(suffix, "_[i]"),
    };
    struct call_label *kept = g_memdup2(&label, sizeof label);
    g_ptr_array_add(grower->tree->labels, kept);
    return kept;
}

static void add_frame(struct grower *grower, struct profile_frame *frame)
{
    enum code_kind kind = grower->kinds[frame->image->index];
    const struct profile_place *place =
        grower->has_inlined_frames ? profile_frame_place(frame) : NULL;
    for (; place != NULL && place->inlined != NULL; place = place->caller) {
        struct call_label *label = g_hash_table_lookup(grower->inlined_labels, place->inlined);
        if (label == NULL) {
            label = make_label(grower, profile_place_name(place), "_[i]", kind);
            g_hash_table_insert(grower->inlined_labels, (char *)place->inlined, label);
        }
        g_ptr_array_add(grower->path, label);
    }

    struct call_label *label = g_hash_table_lookup(grower->known_labels, frame->function);
    if (label == NULL) {
        label = make_label(grower, profile_function_name(frame->function), suffix_of(frame->image),
                           kind);
        g_hash_table_insert(grower->known_labels, frame->function, label);
    }
    g_ptr_array_add(grower->path, label);
}

static void add_mark(struct grower *grower, const char *name)
{
    struct call_label *label = g_hash_table_lookup(grower->known_labels, name);
    if (label == NULL) {
        label = make_label(grower, name, "", CODE_OTHER);
        g_hash_table_insert(grower->known_labels, (char *)name, label);
    }
    g_ptr_array_add(grower->path, label);
}

static uint32_t child(struct grower *grower, uint32_t parent, const struct call_label *label)
{
    uint32_t *index = idmap_slot(&grower->children, GPOINTER_TO_SIZE(label->folded), parent);
    if (*index == 0) {
        struct call_node node = {.label = label, .parent = parent};
        *index = g_array_append_val(grower->tree->nodes, node)->len - 1;
    }
    return *index;
}

static void add_tally(struct grower *grower, const struct profile_tally *tally)
{
    struct profile *profile = grower->profile;
    const struct profile_context *context = profile_context(profile, tally);
    g_ptr_array_set_size(grower->path, 0);
    STACK_FOR_EACH (stack, profile, tally->stack)
        add_frame(grower, profile_stack_frame(profile, stack));
    if (session_stack_is_cut(profile_stack_root(profile, tally->stack)))
        add_mark(grower, TERM_TRUNCATED);
    add_mark(grower, context->thread->comm);

    uint32_t index = 0;
    for (unsigned i = grower->path->len; i-- > 0;)
        index = child(grower, index, grower->path->pdata[i]);

    struct call_node *leaf = call_tree_node(grower->tree, index);
    leaf->self_samples += tally->amount.samples;
    profile_amount_add(&leaf->total, tally->amount);
    leaf->waiting_weight += context->state != STATE_RUNNING ? tally->amount.weight : 0;
}

static void sum_into_parents(call_tree *tree)
{
    for (uint32_t i = tree->nodes->len; i-- > 1;) {
        const struct call_node *node = call_tree_node(tree, i);
        struct call_node *parent = call_tree_node(tree, node->parent);
        profile_amount_add(&parent->total, node->total);
        parent->waiting_weight += node->waiting_weight;
    }
}

static int compare_descending(const void *left, const void *right)
{
    const struct call_node *a = *(struct call_node *const *)left;
    const struct call_node *b = *(struct call_node *const *)right;
    return COMPARE(a->parent, b->parent) ?: strcmp(b->label->folded, a->label->folded);
}

static void link_children(call_tree *tree)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(tree->nodes->len);
    for (uint32_t i = 1; i < tree->nodes->len; i++)
        g_ptr_array_add(sorted, call_tree_node(tree, i));
    g_ptr_array_sort(sorted, compare_descending);

    for (unsigned i = 0; i < sorted->len; i++) {
        struct call_node *node = sorted->pdata[i], *parent = call_tree_node(tree, node->parent);
        node->next_sibling = parent->first_child;
        parent->first_child = (uint32_t)(node - call_tree_node(tree, 0));
    }
}

call_tree call_tree_make(struct profile *profile, const struct profile_event *event,
                         bool has_inlined_frames)
{
    call_tree tree = {
        .nodes = g_array_set_size(ARRAY_NEW(struct call_node), 1),
        .labels = g_ptr_array_new_with_free_func(g_free),
    };
    g_autofree enum code_kind *kinds = profile_code_kinds(profile);
    g_autoptr(GHashTable) known_labels = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) inlined_labels = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    struct grower grower = {
        .profile = profile,
        .tree = &tree,
        .has_inlined_frames = has_inlined_frames,
        .kinds = kinds,
        .known_labels = known_labels,
        .inlined_labels = inlined_labels,
        .path = path,
    };

    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        if (profile_context(profile, tally)->event == event)
            add_tally(&grower, tally);
    }
    idmap_clear(&grower.children);
    sum_into_parents(&tree);
    link_children(&tree);
    return tree;
}

void call_tree_clear(call_tree *tree)
{
    g_array_unref(tree->nodes);
    g_ptr_array_unref(tree->labels);
}
