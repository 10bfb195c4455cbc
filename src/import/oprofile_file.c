#include "import/oprofile_file.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"

#define MAGIC "DAE\n"
enum { FILE_SIZE_MAX = 1 << 30, DESCRIPTOR_SIZE = 32, CAPACITY_MIN = 128 };

struct node {
    uint64_t key;
    uint32_t count, next;
};
enum { BYTES_PER_NODE = sizeof(struct node) + sizeof(uint32_t) }; /* with its bucket */

static const uint8_t field_sizes[OPROFILE_FIELDS] = {4, 4, 4, 4, 4, 4, 8, 8, 4, 8, 8};

/* For each version, from the first: with 8-byte fields aligned, and as on i386, without. */
static const struct oprofile_layout layouts[][2] = {
    {{88, {4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 72}},
     {76, {4, 8, 12, 16, 20, 24, 28, 36, 40, 56, 64}}},
    {{88, {4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 72}},
     {80, {4, 8, 12, 16, 20, 24, 28, 36, 44, 60, 68}}},
    {{72, {4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64}},
     {64, {4, 8, 12, 16, 20, 24, 28, 36, 44, 48, 56}}},
};

const struct oprofile_layout *oprofile_local_layout(uint64_t version)
{
    return &layouts[version - OPROFILE_VERSION_0_9_7][_Alignof(struct node) < sizeof(uint64_t)];
}

void oprofile_file_clear(oprofile_file *file)
{
    g_clear_pointer(&file->counts, g_array_unref);
}

static uint64_t number_at(struct cursor bytes, size_t offset, unsigned size)
{
    cursor_seek(&bytes, offset);
    return cursor_uint(&bytes, size);
}

static bool fits(struct cursor bytes, const struct oprofile_layout *layout)
{
    uint64_t capacity = number_at(bytes, layout->header_size, 4);
    uint64_t used = number_at(bytes, layout->header_size + 4U, 4);
    return used <= capacity &&
           cursor_left(&bytes) == layout->header_size + DESCRIPTOR_SIZE + capacity * BYTES_PER_NODE;
}

static void decode(oprofile_file *file, struct cursor bytes, const struct oprofile_layout *layout)
{
    for (size_t i = 0; i < OPROFILE_FIELDS; i++)
        file->header[i] = number_at(bytes, layout->offsets[i], field_sizes[i]);

    /* The first version has a time_t, which on some machines leaves half to the next field. */
    if (file->header[FIELD_VERSION] == OPROFILE_VERSION_0_9_7 &&
        file->header[FIELD_MTIME] > UINT32_MAX)
        file->header[FIELD_MTIME] = number_at(bytes, layout->offsets[FIELD_MTIME], 4);

    uint64_t used = number_at(bytes, layout->header_size + 4U, 4);
    cursor_seek(&bytes, layout->header_size + DESCRIPTOR_SIZE + sizeof(struct node));
    file->counts = ARRAY_NEW(struct oprofile_count);
    for (uint64_t i = 1; i < used; i++) {
        struct oprofile_count entry = {.key = cursor_u64(&bytes)};
        entry.count = cursor_u32(&bytes);
        cursor_u32(&bytes);
        if (entry.count > 0)
            g_array_append_val(file->counts, entry);
    }
}

bool oprofile_file_read(oprofile_file *file, const char *path, const struct oprofile_layout *layout,
                        GError **error)
{
    g_autoptr(GBytes) contents = file_read_whole(path, FILE_SIZE_MAX, NULL, error);
    if (contents == NULL)
        return false;
    const char *data = g_bytes_get_data(contents, NULL);
    struct cursor bytes = cursor_over(data, g_bytes_get_size(contents));
    if (!g_str_has_prefix(data, MAGIC))
        return fail(error, ERROR_MALFORMED, "%s is not an OProfile sample file", path);

    bytes.big_endian = number_at(bytes, strlen(MAGIC), 4) > UINT16_MAX;
    uint64_t version = number_at(bytes, strlen(MAGIC), 4);
    if (version < OPROFILE_VERSION_0_9_7 || version > OPROFILE_VERSION_1)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is of version 0x%x, and only those of OProfile 0.9.7 to 1.5 can be read",
                    path, (unsigned)version);

    const struct oprofile_layout *known = layouts[version - OPROFILE_VERSION_0_9_7];
    layout = layout ?: &known[!fits(bytes, known)];
    if (!fits(bytes, layout))
        return fail(error, ERROR_MALFORMED, "%s is cut short or damaged: its size is wrong", path);
    if (number_at(bytes, layout->offsets[FIELD_VERSION], 4) != version)
        return fail(error, ERROR_MALFORMED,
                    "%s is not as the abi file describes: use the abi file of its own session",
                    path);
    decode(file, bytes, layout);
    return true;
}

static void put(uint8_t *at, uint64_t value, unsigned size)
{
    uint32_t narrow = (uint32_t)value;
    memcpy(at, size == sizeof narrow ? (void *)&narrow : (void *)&value, size);
}

GBytes *oprofile_file_encode(const oprofile_file *file)
{
    const struct oprofile_layout *layout = oprofile_local_layout(file->header[FIELD_VERSION]);
    size_t capacity = CAPACITY_MIN, used = 1;
    while (capacity <= file->counts->len)
        capacity *= 2;

    size_t size = layout->header_size + DESCRIPTOR_SIZE + capacity * BYTES_PER_NODE;
    uint8_t *bytes = g_malloc0(size);
    struct node *nodes = (void *)(bytes + layout->header_size + DESCRIPTOR_SIZE);
    uint32_t *buckets = (void *)(nodes + capacity);
    ARRAY_FOR_EACH (struct oprofile_count, entry, file->counts) {
        uint32_t folded = (uint32_t)(entry->key ^ entry->key >> 32);
        uint32_t *bucket = &buckets[(folded ^ folded >> 8) & (capacity - 1)];
        nodes[used] =
            (struct node){.key = entry->key, .count = (uint32_t)entry->count, .next = *bucket};
        *bucket = (uint32_t)used++;
    }

    memcpy(bytes, MAGIC, sizeof MAGIC);
    for (size_t i = 0; i < OPROFILE_FIELDS; i++)
        put(bytes + layout->offsets[i], file->header[i], field_sizes[i]);
    put(bytes + layout->header_size, capacity, 4);
    put(bytes + layout->header_size + 4, used, 4);
    return g_bytes_new_take(bytes, size);
}
