#include "jit/file_index.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"

enum { WINDOW_SIZE = 32 << 10 };

void jit_file_index_init(struct jit_file_index *index, int fd, const char *origin)
{
    *index = (struct jit_file_index){.fd = fd,
                                     .origin = g_strdup(origin),
                                     .entries = ARRAY_NEW(struct jit_file_entry),
                                     .holders = timeline_new(),
                                     .window = g_byte_array_new()};
}

void jit_file_index_clear(struct jit_file_index *index)
{
    file_close(&index->fd);
    g_free(index->origin);
    g_array_unref(index->entries);
    timeline_free(index->holders);
    g_byte_array_unref(index->window);
}

static struct cursor nothing(void)
{
    struct cursor cursor = cursor_over(NULL, 0);
    cursor_fail(&cursor);
    return cursor;
}

struct cursor jit_file_index_read(const struct jit_file_index *index, GByteArray *buffer,
                                  uint64_t offset, size_t size)
{
    g_byte_array_set_size(buffer, (unsigned)size);
    if (file_read_at(index->fd, buffer->data, size, offset))
        return cursor_over(buffer->data, size);
    g_byte_array_set_size(buffer, 0);
    return nothing();
}

struct cursor jit_file_index_scan(struct jit_file_index *index, uint64_t offset, size_t size)
{
    if (size == 0 || offset + size > index->file_size)
        return nothing();
    if (offset < index->window_offset ||
        offset + size > index->window_offset + index->window->len) {
        size_t wanted = MIN(size + WINDOW_SIZE, index->file_size - offset);
        index->window_offset = offset;
        if (jit_file_index_read(index, index->window, offset, wanted).failed)
            return nothing();
    }
    return cursor_over(index->window->data + (offset - index->window_offset), size);
}

bool jit_file_index_advance(struct jit_file_index *index, uint64_t size, GError **error)
{
    index->offset += size;
    return ++index->record_count <= JIT_RECORDS_MAX ||
           fail(error, ERROR_MALFORMED, "%s has over %u records, and the rest are ignored",
                index->origin, JIT_RECORDS_MAX);
}

static size_t tail_size(const struct jit_file_index *index)
{
    return MIN(index->offset, JIT_FILE_TAIL_SIZE);
}

void jit_file_index_pause(struct jit_file_index *index)
{
    size_t size = tail_size(index);
    struct cursor tail = jit_file_index_scan(index, index->offset - size, size);
    memcpy(index->tail, tail.at, cursor_left(&tail));
    g_byte_array_unref(index->window);
    index->window = g_byte_array_new();
}

bool jit_file_index_is_intact(const struct jit_file_index *index)
{
    uint8_t tail[JIT_FILE_TAIL_SIZE];
    size_t size = tail_size(index);
    return file_read_at(index->fd, tail, size, index->offset - size) &&
           memcmp(tail, index->tail, size) == 0;
}

void jit_file_index_restart(struct jit_file_index *index)
{
    timeline_free(index->holders);
    index->holders = timeline_new();
    index->offset = 0;
}

bool jit_file_index_add(struct jit_file_index *index, struct jit_file_entry entry, GError **error)
{
    if (MAX(index->entries->len, timeline_size(index->holders)) >= JIT_LOADS_MAX)
        return fail(error, ERROR_MALFORMED,
                    "%s has over %u pieces of code, and the rest are ignored", index->origin,
                    JIT_LOADS_MAX);

    entry.load.unloaded_ns = UINT64_MAX;
    g_array_append_val(index->entries, entry);
    uint64_t start = entry.load.runtime_address;
    timeline_give(index->holders,
                  (struct timeline_range){.start = start,
                                          .end = start + entry.load.size,
                                          .holder = index->entries->len},
                  entry.load.loaded_ns);
    return true;
}
