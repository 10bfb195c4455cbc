/* A part of an ELF file, such as a section, that is read a few bytes at a time and not as a whole.
 *
 * A range is a small value that borrows from the elf_file that made it. It is valid until that file
 * is freed or made to forget, and belongs to the same thread. Offsets count from the start of the
 * range. A read fails if it passes the end, or needs the disk after the file has changed. */
#pragma once

#include "base/cursor.h"
#include "image/page_cache.h"

/* A zeroed range is empty. */
struct elf_range {
    const uint8_t *memory; /* its bytes, if they are in memory; otherwise NULL */
    page_cache *pages;     /* its file, if they are not */
    uint64_t file_offset;
    uint64_t size;
    uint64_t elf_address;
    unsigned word_size;
    bool big_endian;
};

/* Returns the part of `range` from `offset` on, which is empty if that is past the end. */
struct elf_range elf_range_from(const struct elf_range *range, uint64_t offset);

/* Returns a cursor over the `size` bytes at `offset`, or a failed one. It points into the range if
 * that is in memory, and otherwise into `buffer`, which must have room for `size` bytes. */
struct cursor elf_range_read(const struct elf_range *range, uint64_t offset, size_t size,
                             void *buffer);

/* Like elf_range_read(), but takes fewer bytes if the range ends first. */
struct cursor elf_range_read_some(const struct elf_range *range, uint64_t offset, size_t size,
                                  void *buffer);

/* Reads an unsigned integer of 1 to 8 bytes. Yields 0 on failure. */
uint64_t elf_range_uint(const struct elf_range *range, uint64_t offset, unsigned size);

/* Sets `text` to the NUL-terminated string at `offset`, cut to `length_max` bytes. */
bool elf_range_string(const struct elf_range *range, uint64_t offset, size_t length_max,
                      GString *text);

/* Reads a range that is an array of records, from first to last, a chunk at a time. */
typedef struct {
    struct elf_range rest; /* what follows the chunk */
    struct cursor chunk;   /* it has failed if the file could not be read */
    size_t record_size;
    void *buffer;
} elf_records;

/* `record_size` is from 1 to 4096. The caller clears the result. */
elf_records elf_records_begin(const struct elf_range *range, size_t record_size);
void elf_records_clear(elf_records *records);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(elf_records, elf_records_clear)

/* Replaces the chunk with the next one. False if there is none, or it cannot be read. */
bool elf_records_next_chunk(elf_records *records);

/* Sets `record` to the next whole record, which is valid until the next call. False at the end. */
static inline bool elf_records_next(elf_records *records, struct cursor *record)
{
    if (cursor_left(&records->chunk) == 0 && !elf_records_next_chunk(records))
        return false;
    *record = cursor_take(&records->chunk, records->record_size);
    return true;
}
