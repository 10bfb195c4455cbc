#include "driver/btf_subset.h"

#include "base/array.h"
#include "base/cursor.h"

/* Far more levels of typedefs, arrays and nested structs than any real type has. */
enum { NESTING_MAX = 64 };

/* The ID of void, which here also stands for a type that was left out. */
enum { NO_TYPE = 0 };

struct pruning {
    GHashTable *struct_names, *member_names; /* the program's */

    struct cursor types, strings; /* the kernel's */
    GArray *type_offsets;         /* of uint32_t: where in `types` each is, by its ID */

    struct btf *subset;
    GHashTable *copies; /* ID in the kernel -> ID in the subset */
    bool has_failed;
};

static void collect_names(struct pruning *self, const struct btf *program)
{
    for (uint32_t id = 1; id < btf__type_cnt(program); id++) {
        const struct btf_type *type = btf__type_by_id(program, id);
        if (!btf_is_composite(type))
            continue;
        if (type->name_off != 0)
            g_hash_table_add(self->struct_names,
                             (char *)btf__name_by_offset(program, type->name_off));
        for (unsigned i = 0; i < btf_vlen(type); i++)
            g_hash_table_add(self->member_names,
                             (char *)btf__name_by_offset(program, btf_members(type)[i].name_off));
    }
}

static bool find_sections(struct pruning *self, const void *kernel, size_t size)
{
    struct cursor file = cursor_over_native(kernel, size);
    const struct btf_header *header = (const void *)cursor_bytes(&file, sizeof *header);
    if (header == NULL || header->magic != BTF_MAGIC || header->version != BTF_VERSION)
        return false;

    cursor_seek(&file, (uint64_t)header->hdr_len + header->type_off);
    const uint8_t *types = cursor_bytes(&file, header->type_len);
    cursor_seek(&file, (uint64_t)header->hdr_len + header->str_off);
    const uint8_t *strings = cursor_bytes(&file, header->str_len);
    if (file.failed || (uintptr_t)types % _Alignof(struct btf_type) != 0)
        return false;

    self->types = cursor_over_native(types, header->type_len);
    self->strings = cursor_over_native(strings, header->str_len);
    return true;
}

/* Returns "" if `offset` is out of bounds. */
static const char *name_at(const struct pruning *self, uint32_t offset)
{
    struct cursor strings = self->strings;
    cursor_seek(&strings, offset);
    return cursor_string(&strings);
}

/* How many bytes follow the common part of `type`, or UINT64_MAX if its kind is unknown. */
static uint64_t size_of_details(const struct btf_type *type)
{
    switch (btf_kind(type)) {
    case BTF_KIND_PTR:
    case BTF_KIND_FWD:
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_FUNC:
    case BTF_KIND_FLOAT:
    case BTF_KIND_TYPE_TAG:
        return 0;
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
        return sizeof(uint32_t);
    case BTF_KIND_ARRAY:
        return sizeof(struct btf_array);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
        return sizeof(uint32_t[2]) * btf_vlen(type);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case BTF_KIND_ENUM64:
        return sizeof(uint32_t[3]) * btf_vlen(type);
    default:
        return UINT64_MAX;
    }
}

/* Fills in `type_offsets`, and appends to `wanted` the IDs of the structs that the program names.
 */
static bool index_types(struct pruning *self, GArray *wanted)
{
    struct cursor types = self->types;
    g_array_set_size(self->type_offsets,
                     1 + (unsigned)(cursor_left(&types) / sizeof(struct btf_type)));

    uint32_t id = 1;
    for (; cursor_left(&types) > 0; id++) {
        uint32_t offset = (uint32_t)cursor_offset(&types);
        const struct btf_type *type = (const void *)cursor_bytes(&types, sizeof *type);
        if (type == NULL || cursor_bytes(&types, size_of_details(type)) == NULL)
            return false;

        g_array_index(self->type_offsets, uint32_t, id) = offset;
        if (btf_is_composite(type) &&
            g_hash_table_contains(self->struct_names, name_at(self, type->name_off)))
            g_array_append_val(wanted, id);
    }
    g_array_set_size(self->type_offsets, id);
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): types nest, up to NESTING_MAX. */
static int copy_type(struct pruning *self, uint32_t id, unsigned nesting);

/* libbpf finds a field inside a member that has no name, so those are kept too. */
static bool is_member_wanted(const struct pruning *self, const char *name)
{
    return name[0] == '\0' || g_hash_table_contains(self->member_names, name);
}

static int copy_composite(struct pruning *self, const struct btf_type *type, unsigned nesting)
{
    /* No other type can be added between a struct and its members, so theirs are copied first. */
    const struct btf_member *members = btf_members(type);
    g_autofree int *member_types = g_new0(int, btf_vlen(type));
    for (unsigned i = 0; i < btf_vlen(type); i++) {
        if (is_member_wanted(self, name_at(self, members[i].name_off)))
            member_types[i] = copy_type(self, members[i].type, nesting + 1);
    }

    const char *name = name_at(self, type->name_off);
    int copy = btf_is_union(type) ? btf__add_union(self->subset, name, type->size)
                                  : btf__add_struct(self->subset, name, type->size);
    for (unsigned i = 0; i < btf_vlen(type); i++) {
        if (member_types[i] != NO_TYPE &&
            btf__add_field(self->subset, name_at(self, members[i].name_off), member_types[i],
                           btf_member_bit_offset(type, i), btf_member_bitfield_size(type, i)) != 0)
            self->has_failed = true;
    }
    return copy;
}

static int copy_array(struct pruning *self, const struct btf_array *array, unsigned nesting)
{
    int index = copy_type(self, array->index_type, nesting + 1);
    int element = copy_type(self, array->type, nesting + 1);
    return element != NO_TYPE ? btf__add_array(self->subset, index, element, array->nelems)
                              : NO_TYPE;
}

/* Returns the ID of the copy, NO_TYPE, or a negative errno. */
static int copy_by_kind(struct pruning *self, const struct btf_type *type, unsigned nesting)
{
    if (btf_is_mod(type) || btf_is_typedef(type))
        return copy_type(self, type->type, nesting + 1);
    if (btf_is_composite(type))
        return copy_composite(self, type, nesting);
    if (btf_is_array(type))
        return copy_array(self, btf_array(type), nesting);
    if (btf_is_int(type))
        return btf__add_int(self->subset, name_at(self, type->name_off), type->size,
                            btf_int_encoding(type));

    /* libbpf matches any pointer with any other, so what this one points to is not needed. */
    if (btf_is_ptr(type))
        return btf__add_ptr(self->subset, NO_TYPE);
    if (btf_is_any_enum(type))
        return btf__add_enum(self->subset, name_at(self, type->name_off), type->size);
    return NO_TYPE;
}

/* Returns the ID in the subset of the kernel's type `id`, or NO_TYPE. */
static int copy_type(struct pruning *self, uint32_t id, unsigned nesting)
{
    if (id >= self->type_offsets->len || nesting > NESTING_MAX)
        self->has_failed = true;
    if (id == NO_TYPE || self->has_failed)
        return NO_TYPE;

    void *known;
    if (g_hash_table_lookup_extended(self->copies, GUINT_TO_POINTER(id), NULL, &known))
        return GPOINTER_TO_INT(known);

    const void *type = self->types.at + g_array_index(self->type_offsets, uint32_t, id);
    int copy = copy_by_kind(self, type, nesting);
    if (copy < 0) {
        self->has_failed = true;
        return NO_TYPE;
    }
    g_hash_table_insert(self->copies, GUINT_TO_POINTER(id), GINT_TO_POINTER(copy));
    return copy;
}
/* NOLINTEND(misc-no-recursion) */

struct btf *btf_subset_new(const void *kernel, size_t size, const struct btf *program)
{
    g_autoptr(GHashTable) struct_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) member_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) type_offsets = ARRAY_NEW(uint32_t);
    g_autoptr(GArray) wanted = ARRAY_NEW(uint32_t);
    struct pruning self = {
        .struct_names = struct_names,
        .member_names = member_names,
        .type_offsets = type_offsets,
        .copies = copies,
    };

    collect_names(&self, program);
    if (!find_sections(&self, kernel, size) || !index_types(&self, wanted))
        return NULL;

    self.subset = btf__new_empty();
    if (self.subset == NULL)
        return NULL;
    ARRAY_FOR_EACH (uint32_t, id, wanted)
        copy_type(&self, *id, 0);
    if (self.has_failed)
        g_clear_pointer(&self.subset, btf__free);
    return self.subset;
}
