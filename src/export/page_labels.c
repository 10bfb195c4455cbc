#include "export/page_labels.h"

#include "profile/difference.h"

#include <inttypes.h>

/* web/profile.js knows the numbers of both. */
enum role { ROLE_FUNCTION, ROLE_INLINED, ROLE_GROUP };
enum trait {
    TRAIT_INTERNAL = 1 << 0,   /* it is hidden with a runtime's internals */
    TRAIT_UNCOMPARED = 1 << 1, /* it is inlined, and the earlier build has no lines to tell where */
};

struct label {
    const char *name, *image;
    enum code_kind kind;
    enum role role;
    unsigned traits;
    const struct profile_function *function; /* for ROLE_FUNCTION; else NULL */
};

/* One of the two profiles. */
struct side {
    const profile_slice *slice;
    dictionary *names;
    struct function_identity *identities; /* only in a comparison */
    uint32_t *function_labels;            /* 0 until known */
    idmap inlined_labels;                 /* dictionary_function, kind and traits -> label */
};

struct page_labels {
    struct side sides[2];
    GArray *all; /* of label */
    GHashTable *by_key;
};

/* Takes `key`. */
static uint32_t intern(page_labels *labels, char *key, struct label label)
{
    void *index;
    if (!g_hash_table_lookup_extended(labels->by_key, key, NULL, &index)) {
        index = GUINT_TO_POINTER(g_array_append_val(labels->all, label)->len - 1);
        g_hash_table_insert(labels->by_key, g_steal_pointer(&key), index);
    }
    g_free(key);
    return GPOINTER_TO_UINT(index);
}

/* The dictionary is of `named`, which is `slice` with perhaps more lines. */
static struct side side_make(const profile_slice *slice, const profile_slice *named,
                             const profile_slice *other)
{
    return (struct side){
        .slice = slice,
        .names = dictionary_new(named, DETAIL_LINES),
        .identities = other != NULL ? profile_identify_functions(slice, other, true) : NULL,
        .function_labels = g_new0(uint32_t, slice->profile->functions->len),
    };
}

page_labels *page_labels_new(const profile_slice *slice, const profile_slice *base)
{
    page_labels *labels = g_new0(page_labels, 1);
    labels->all = ARRAY_NEW(struct label);
    labels->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    labels->sides[0] = side_make(slice, &slice->profile->selected, base);
    if (base != NULL)
        labels->sides[1] = side_make(base, base, slice);

    struct label root = {.name = "all", .image = "", .kind = CODE_OTHER, .role = ROLE_GROUP};
    intern(labels, g_strdup("root"), root);
    return labels;
}

void page_labels_free(page_labels *labels)
{
    for (size_t i = 0; i < G_N_ELEMENTS(labels->sides); i++) {
        dictionary_free(labels->sides[i].names);
        g_free(labels->sides[i].identities);
        g_free(labels->sides[i].function_labels);
        idmap_clear(&labels->sides[i].inlined_labels);
    }
    g_array_unref(labels->all);
    g_hash_table_unref(labels->by_key);
    g_free(labels);
}

static bool is_base(const page_labels *labels, const struct profile *profile)
{
    return profile != labels->sides[0].slice->profile;
}

dictionary *page_labels_dictionary(const page_labels *labels, const struct profile *profile)
{
    return labels->sides[is_base(labels, profile)].names;
}

uint32_t page_labels_group(page_labels *labels, const char *name, enum code_kind kind)
{
    return intern(labels, g_strdup_printf("group %d %s", kind, name),
                  (struct label){.name = name, .image = "", .kind = kind, .role = ROLE_GROUP});
}

static unsigned traits_of(const struct profile_function *function)
{
    return profile_function_is_internal(function) ? TRAIT_INTERNAL : 0;
}

uint32_t page_labels_function(page_labels *labels, const struct profile_frame *frame)
{
    const struct profile_function *function = frame->function;
    struct side *side = &labels->sides[is_base(labels, frame->image->profile)];
    uint32_t *known = &side->function_labels[function->index];
    if (*known != 0)
        return *known;

    const struct dictionary_location *location = dictionary_location(side->names, frame);
    struct label label = {
        .name = dictionary_outermost_line(location)->function->name,
        .image = function->image->recorded.path,
        .kind = location->kind,
        .role = ROLE_FUNCTION,
        .traits = traits_of(function),
        .function = function,
    };
    if (side->identities != NULL) {
        const struct function_identity *identity = &side->identities[function->index];
        label.name = identity->name;
        *known = intern(labels, g_strconcat("function ", identity->key, NULL), label);
    } else {
        *known = intern(labels, g_strdup_printf("%u", function->namesake->index), label);
    }
    return *known;
}

uint32_t page_labels_inlined(page_labels *labels, const struct dictionary_location *location,
                             unsigned line)
{
    const struct profile_image *image = location->function->image;
    const struct dictionary_function *function = location->lines[line].function;
    struct side *side = &labels->sides[is_base(labels, image->profile)];
    unsigned traits = traits_of(location->function) |
                      (profile_slice_hides_lines(side->slice, image) ? TRAIT_UNCOMPARED : 0);

    uint32_t *known =
        idmap_slot(&side->inlined_labels, idmap_pair(function->number, traits), location->kind);
    if (*known == 0) {
        struct label label = {
            .name = function->name,
            .image = "",
            .kind = location->kind,
            .role = ROLE_INLINED,
            .traits = traits,
        };
        char *key = g_strdup_printf("inlined %d %u %s", location->kind, traits, function->mangled);
        *known = intern(labels, key, label);
    }
    return *known;
}

/* Returns, for each label, whether another function of its image has its name, as static ones may.
 * Equal names and paths are equal pointers. */
static bool *find_shared_names(const GArray *all)
{
    bool *is_shared = g_new0(bool, all->len);
    g_auto(idmap) firsts = {0};
    for (uint32_t i = 1; i < all->len; i++) {
        const struct label *label = &g_array_index(all, struct label, i);
        if (label->function == NULL)
            continue;
        uint32_t *first = idmap_slot(&firsts, GPOINTER_TO_SIZE(label->name),
                                     label->function->image->namesake->index);
        if (*first != 0)
            is_shared[*first] = is_shared[i] = true;
        *first = *first ?: i;
    }
    return is_shared;
}

/* Even the lines are the same where a static function is in a header. */
static char *describe_origin(const struct profile_function *function)
{
    const struct profile_place *place = profile_place_outermost(profile_function_place(function));
    if (place->file == NULL)
        return g_strdup_printf("at 0x%" PRIx64, function->elf_address);
    return g_strdup_printf("%s:%u at 0x%" PRIx64, place->file->normalized->path, place->line,
                           function->elf_address);
}

void page_labels_write(const page_labels *labels, json_t *head)
{
    json_t *described = json_array(), *images = json_array();
    g_auto(idmap) image_numbers = {0};
    g_autofree bool *is_shared = find_shared_names(labels->all);
    for (unsigned i = 0; i < labels->all->len; i++) {
        const struct label *label = &g_array_index(labels->all, struct label, i);
        uint32_t *image = idmap_slot(&image_numbers, GPOINTER_TO_SIZE(label->image), 0);
        if (*image == 0) {
            json_array_append_new(images, printable(label->image));
            *image = (uint32_t)json_array_size(images);
        }
        g_autofree char *origin = is_shared[i] ? describe_origin(label->function) : NULL;
        json_array_append_new(described, json_pack("[o,i,i,i,i,o]", printable(label->name),
                                                   *image - 1, label->kind, label->role,
                                                   label->traits, printable(origin ?: "")));
    }
    set(head, "labels", described);
    set(head, "images", images);
}
