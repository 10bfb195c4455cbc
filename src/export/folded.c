#include "export/folded.h"

#include "base/idmap.h"
#include "base/text.h"
#include "profile/places.h"

#include <inttypes.h>

/* Lines share long prefixes, and names can run to kilobytes. So stacks are merged and sorted as a
 * tree of labels, and text is put together only on the way out. */
struct node {
    const char *label;
    uint32_t parent;
    uint32_t first_child, next_sibling; /* in the order of their labels; 0 for none */
    uint64_t samples;
};

struct folder {
    struct profile *profile;
    bool has_inlined_frames;
    GArray *nodes;              /* the first is the root */
    idmap children;             /* label and parent -> node */
    const char **labels;        /* for each function */
    GHashTable *inlined_labels; /* by mangled name */
};

/* The format has no escapes, so its separator cannot appear in a name. */
static const char *make_label(struct profile *profile, const char *name, const char *suffix)
{
    g_autofree char *printable = g_strdelimit(text_printable(*name ? name : "[unknown]"), ";", ':');
    g_autofree char *label = g_strconcat(printable, suffix, NULL);
    return profile_keep(profile, label);
}

static const char *label_of(struct folder *folder, struct profile_function *function)
{
    const char **label = &folder->labels[function->index];
    const char *suffix = function->image->recorded.kind == IMAGE_JIT ? "_[j]" : "";
    if (*label == NULL)
        *label = make_label(folder->profile, profile_function_name(function),
                            profile_image_is_kernel(function->image) ? "_[k]" : suffix);
    return *label;
}

static void add_labels(struct folder *folder, struct profile_frame *frame, GPtrArray *path)
{
    const struct profile_place *place =
        folder->has_inlined_frames ? profile_frame_place(frame) : NULL;
    for (; place != NULL && place->inlined != NULL; place = place->caller) {
        const char *label = g_hash_table_lookup(folder->inlined_labels, place->inlined)
                                ?: make_label(folder->profile, profile_place_name(place), "_[i]");
        g_hash_table_insert(folder->inlined_labels, (char *)place->inlined, (char *)label);
        g_ptr_array_add(path, (char *)label);
    }
    g_ptr_array_add(path, (char *)label_of(folder, frame->function));
}

static struct node *node_at(const struct folder *folder, uint32_t index)
{
    return &g_array_index(folder->nodes, struct node, index);
}

static uint32_t child(struct folder *folder, uint32_t parent, const char *label)
{
    uint32_t *index = idmap_slot(&folder->children, GPOINTER_TO_SIZE(label), parent);
    if (*index == 0) {
        struct node node = {.label = label, .parent = parent};
        *index = g_array_append_val(folder->nodes, node)->len - 1;
    }
    return *index;
}

static void add_tally(struct folder *folder, const struct profile_tally *tally, GPtrArray *path)
{
    struct profile *profile = folder->profile;
    g_ptr_array_set_size(path, 0);
    STACK_FOR_EACH (stack, profile, tally->stack)
        add_labels(folder, profile_stack_frame(profile, stack), path);
    if (session_stack_is_cut(profile_stack_root(profile, tally->stack)))
        g_ptr_array_add(path, "[truncated]");

    const char *comm = profile_context(profile, tally)->thread->comm;
    uint32_t node = child(folder, 0, make_label(profile, comm, ""));
    for (unsigned i = path->len; i-- > 0;)
        node = child(folder, node, path->pdata[i]);
    node_at(folder, node)->samples += tally->amount.samples;
}

static int compare_descending(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    return COMPARE(a->parent, b->parent) ?: strcmp(b->label, a->label);
}

static void link_children(struct folder *folder)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(folder->nodes->len);
    for (uint32_t i = 1; i < folder->nodes->len; i++)
        g_ptr_array_add(sorted, node_at(folder, i));
    g_ptr_array_sort(sorted, compare_descending);

    for (unsigned i = 0; i < sorted->len; i++) {
        struct node *node = sorted->pdata[i], *parent = node_at(folder, node->parent);
        node->next_sibling = parent->first_child;
        parent->first_child = (uint32_t)(node - node_at(folder, 0));
    }
}

static void write_lines(FILE *out, const struct folder *folder)
{
    g_autoptr(GString) line = g_string_new(NULL); /* has a separator before every label */

    for (uint32_t at = node_at(folder, 0)->first_child; at != 0;) {
        const struct node *node = node_at(folder, at);
        g_string_append(g_string_append_c(line, ';'), node->label);
        if (node->samples > 0)
            fprintf(out, "%s %" PRIu64 "\n", line->str + 1, node->samples);

        for (at = node->first_child; at == 0 && node->label != NULL;
             node = node_at(folder, node->parent)) {
            g_string_truncate(line, line->len - strlen(node->label) - 1);
            at = node->next_sibling;
        }
    }
}

void render_folded(FILE *out, struct profile *profile, const struct profile_event *event,
                   bool has_inlined_frames)
{
    g_autoptr(GArray) nodes = g_array_set_size(ARRAY_NEW(struct node), 1);
    g_autofree const char **labels = g_new0(const char *, profile->functions->len);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GHashTable) inlined_labels = g_hash_table_new(NULL, NULL);
    struct folder folder = {profile, has_inlined_frames, nodes, .labels = labels, inlined_labels};

    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        if (profile_context(profile, tally)->event == event)
            add_tally(&folder, tally, path);
    }
    idmap_clear(&folder.children);
    link_children(&folder);
    write_lines(out, &folder);
}
