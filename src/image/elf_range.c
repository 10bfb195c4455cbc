#include "image/elf_range.h"

enum { CHUNK_SIZE = 8 * PAGE_CACHE_PAGE_SIZE };

struct elf_range elf_range_from(const struct elf_range *range, uint64_t offset)
{
    struct elf_range rest = *range;
    offset = MIN(offset, range->size);
    if (rest.memory != NULL)
        rest.memory += offset;
    rest.file_offset += offset;
    rest.elf_address += offset;
    rest.size -= offset;
    return rest;
}

struct cursor elf_range_read(const struct elf_range *range, uint64_t offset, size_t size,
                             void *buffer)
{
    bool is_inside = offset < range->size && size <= range->size - offset;
    struct cursor bytes = cursor_over(NULL, 0);
    if (is_inside && range->memory != NULL)
        bytes = cursor_over(range->memory + offset, size);
    else if (is_inside && page_cache_read(range->pages, buffer, size, range->file_offset + offset))
        bytes = cursor_over(buffer, size);
    else
        cursor_fail(&bytes);
    bytes.big_endian = range->big_endian;
    return bytes;
}

struct cursor elf_range_read_some(const struct elf_range *range, uint64_t offset, size_t size,
                                  void *buffer)
{
    if (offset < range->size)
        size = (size_t)MIN(size, range->size - offset);
    return elf_range_read(range, offset, size, buffer);
}

/* Returns as many bytes at `offset` as lie together in memory, which is at least one; or NULL. */
static const uint8_t *peek(const struct elf_range *range, uint64_t offset, size_t *size)
{
    if (offset >= range->size)
        return NULL;
    if (range->memory != NULL) {
        *size = (size_t)(range->size - offset);
        return range->memory + offset;
    }

    const uint8_t *bytes = page_cache_peek(range->pages, range->file_offset + offset, size);
    if (bytes != NULL)
        *size = (size_t)MIN(*size, range->size - offset);
    return bytes;
}

uint64_t elf_range_uint(const struct elf_range *range, uint64_t offset, unsigned size)
{
    /* Searches come here at every step, so the usual case is spared a copy. */
    size_t available;
    const uint8_t *bytes = peek(range, offset, &available);
    if (bytes != NULL && size == sizeof(uint32_t) && available >= size) {
        struct cursor number = cursor_over(bytes, size);
        number.big_endian = range->big_endian;
        return cursor_u32(&number);
    }

    uint8_t buffer[sizeof(uint64_t)];
    struct cursor number = elf_range_read(range, offset, size, buffer);
    return cursor_uint(&number, size);
}

bool elf_range_string(const struct elf_range *range, uint64_t offset, size_t length_max,
                      GString *text)
{
    g_string_truncate(text, 0);
    while (text->len < length_max) {
        size_t size;
        const char *part = (const char *)peek(range, offset + text->len, &size);
        if (part == NULL)
            return false;
        size_t length = strnlen(part, MIN(size, length_max - text->len));
        g_string_append_len(text, part, (gssize)length);
        if (length < size)
            break;
    }
    return true;
}

elf_records elf_records_begin(const struct elf_range *range, size_t record_size)
{
    return (elf_records){
        .rest = *range,
        .chunk = cursor_over(NULL, 0),
        .record_size = record_size,
        .buffer = g_malloc((size_t)MIN(range->size, CHUNK_SIZE)),
    };
}

void elf_records_clear(elf_records *records)
{
    g_clear_pointer(&records->buffer, g_free);
}

bool elf_records_next_chunk(elf_records *records)
{
    size_t count = (size_t)MIN(records->rest.size, CHUNK_SIZE) / records->record_size;
    if (count == 0 || records->chunk.failed)
        return false;
    size_t size = count * records->record_size;
    records->chunk = elf_range_read(&records->rest, 0, size, records->buffer);
    records->rest = elf_range_from(&records->rest, size);
    return !records->chunk.failed;
}
