#include "import/oprofile_abi.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define HEADER_SIZE "sizeof_struct_opd_header"
enum { ABI_SIZE_MAX = 1 << 16 };

static const char *const offset_names[OPROFILE_FIELDS] = {
    "version",   "cpu_type", "ctr_event",       "ctr_um",     "ctr_count",        "is_kernel",
    "cpu_speed", "mtime",    "cg_to_is_kernel", "anon_start", "cg_to_anon_start",
};

char *oprofile_abi_local(void)
{
    const struct oprofile_layout *layout = oprofile_local_layout(OPROFILE_VERSION_1);
    GString *text = g_string_new(
        "sizeof_double 8\nsizeof_u64 8\nsizeof_u8 1\nsizeof_u32 4\nsizeof_int 4\n"
        "sizeof_unsigned_int 4\nsizeof_odb_key_t 8\nsizeof_odb_index_t 4\nsizeof_odb_value_t 4\n"
        "sizeof_odb_node_nr_t 4\nsizeof_odb_descr_t 32\nsizeof_odb_node_t 16\n");
    g_string_append_printf(text, HEADER_SIZE " %d\n", layout->header_size);
    g_string_append(text, "offsetof_node_key 0\noffsetof_node_value 8\noffsetof_node_next 12\n"
                          "offsetof_descr_size 0\noffsetof_descr_current_size 4\n"
                          "offsetof_header_magic 0\n");
    for (size_t i = 0; i < OPROFILE_FIELDS; i++)
        g_string_append_printf(text, "offsetof_header_%s %d\n", offset_names[i],
                               layout->offsets[i]);
    g_string_append_printf(text, "little_endian %d\n", G_BYTE_ORDER == G_LITTLE_ENDIAN);
    return g_string_free(text, FALSE);
}

static GHashTable *parse_pairs(const char *text)
{
    GHashTable *pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) lines = g_strsplit(text_skip_mark(text), "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        char *value = g_strstrip(*line), *name = strsep(&value, " \t");
        if (value != NULL)
            g_hash_table_insert(pairs, g_strdup(name), g_strdup(g_strstrip(value)));
    }
    return pairs;
}

static bool is_same(GHashTable *a, GHashTable *b)
{
    GHashTableIter pairs;
    g_hash_table_iter_init(&pairs, a);
    for (void *name, *value; g_hash_table_iter_next(&pairs, &name, &value);) {
        if (g_strcmp0(value, g_hash_table_lookup(b, name)) != 0)
            return false;
    }
    return g_hash_table_size(a) == g_hash_table_size(b);
}

static bool read_value(GHashTable *pairs, const char *name, uint8_t *value, const char *path,
                       GError **error)
{
    uint64_t number;
    if (!text_to_number(g_hash_table_lookup(pairs, name) ?: "", 0, UINT8_MAX, &number))
        return fail(error, ERROR_MALFORMED,
                    "abi file %s has no usable %s; give the one from the session's directory", path,
                    name);
    *value = (uint8_t)number;
    return true;
}

bool oprofile_abi_read(const char *path, struct oprofile_layout *layout, bool *is_local,
                       GError **error)
{
    g_autoptr(GBytes) text = file_read_whole(path, ABI_SIZE_MAX, NULL, NULL);
    if (text == NULL)
        return fail(error, ERROR_NOT_FOUND, "cannot open abi file %s", path);

    g_autofree char *local_text = oprofile_abi_local();
    g_autoptr(GHashTable) local = parse_pairs(local_text);
    g_autoptr(GHashTable) pairs = parse_pairs(g_bytes_get_data(text, NULL));
    *is_local = is_same(pairs, local);

    for (size_t i = 0; i < OPROFILE_FIELDS; i++) {
        g_autofree char *name = g_strconcat("offsetof_header_", offset_names[i], NULL);
        if (!read_value(pairs, name, &layout->offsets[i], path, error))
            return false;
    }
    return read_value(pairs, HEADER_SIZE, &layout->header_size, path, error);
}
