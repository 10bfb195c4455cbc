/* A small imitation of the kernel's BTF in, the part that a program reads out. */
#include "driver/btf_subset.h"

#include <glib.h>
#include <stdint.h>

typedef struct btf owned_btf;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_btf, btf__free)

static GByteArray *kernel_types(void)
{
    g_autoptr(owned_btf) types = btf__new_empty();
    int word = btf__add_int(types, "long", 8, BTF_INT_SIGNED);
    int alias = btf__add_volatile(types, btf__add_typedef(types, "word_t", word));
    btf__add_func_proto(types, word);
    btf__add_func_param(types, "argument", word);

    int unread = btf__add_struct(types, "unread", 8);
    btf__add_field(types, "start", word, 0, 0);
    int pointer = btf__add_ptr(types, unread);
    int nameless = btf__add_union(types, NULL, 8);
    btf__add_field(types, "start", alias, 0, 0);

    btf__add_struct(types, "task", 40);
    btf__add_field(types, "other", unread, 0, 0);
    btf__add_field(types, "parent", pointer, 64, 0);
    btf__add_field(types, NULL, nameless, 128, 0);
    btf__add_field(types, "on_cpu", word, 195, 2);

    uint32_t size;
    const void *bytes = btf__raw_data(types, &size);
    return g_byte_array_append(g_byte_array_new(), bytes, size);
}

static struct btf *subset_of(const GByteArray *kernel)
{
    g_autoptr(owned_btf) program = btf__new_empty();
    int word = btf__add_int(program, "long", 8, BTF_INT_SIGNED);
    btf__add_struct(program, "task", 24);
    btf__add_field(program, "on_cpu", word, 0, 0);
    btf__add_field(program, "start", word, 64, 0);
    btf__add_field(program, "parent", word, 128, 0);
    return btf_subset_new(kernel->data, kernel->len, program);
}

/* Checks one member of `type`, and returns the member's own type. */
static const struct btf_type *check_member(const struct btf *types, const struct btf_type *type,
                                           unsigned index, const char *name, unsigned bit_offset)
{
    const struct btf_member *member = &btf_members(type)[index];
    g_assert_cmpstr(btf__name_by_offset(types, member->name_off), ==, name);
    g_assert_cmpuint(btf_member_bit_offset(type, index), ==, bit_offset);
    return btf__type_by_id(types, member->type);
}

static void test_keeps_what_is_read(void)
{
    g_autoptr(GByteArray) kernel = kernel_types();
    g_autoptr(owned_btf) subset = subset_of(kernel);
    g_assert_nonnull(subset);
    g_assert_cmpint(btf__find_by_name(subset, "unread"), <, 0);

    const struct btf_type *task =
        btf__type_by_id(subset, (uint32_t)btf__find_by_name(subset, "task"));
    g_assert_cmpuint(task->size, ==, 40);
    g_assert_cmpuint(btf_vlen(task), ==, 3);
    g_assert_true(btf_is_ptr(check_member(subset, task, 0, "parent", 64)));
    const struct btf_type *nameless = check_member(subset, task, 1, "", 128);
    g_assert_cmpuint(check_member(subset, nameless, 0, "start", 0)->size, ==, 8);
    g_assert_true(btf_is_int(check_member(subset, task, 2, "on_cpu", 195)));
    g_assert_cmpuint(btf_member_bitfield_size(task, 2), ==, 2);
}

static void test_refuses_what_is_cut_short(void)
{
    g_autoptr(GByteArray) kernel = kernel_types();
    while (kernel->len > 0) {
        g_byte_array_set_size(kernel, kernel->len - 1);
        g_assert_null(subset_of(kernel));
    }
}

static void test_refuses_an_unknown_kind(void)
{
    enum { KIND_SHIFT = 24, UNKNOWN_KIND = 31 };
    g_autoptr(GByteArray) kernel = kernel_types();
    const struct btf_header *header = (const void *)kernel->data;
    struct btf_type *first = (void *)(kernel->data + header->hdr_len + header->type_off);
    first->info = UNKNOWN_KIND << KIND_SHIFT;
    g_assert_null(subset_of(kernel));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/btf-subset/keeps-what-is-read", test_keeps_what_is_read);
    g_test_add_func("/btf-subset/cut-short", test_refuses_what_is_cut_short);
    g_test_add_func("/btf-subset/unknown-kind", test_refuses_an_unknown_kind);
    return g_test_run();
}
