/* Where a file's code lies in its link-time address space.
 *
 * Three kinds of address occur. A runtime address is what a process sees. A file offset is what a
 * session stores, since it needs no more than the kernel's mapping record. An ELF address is what
 * symbols, unwind tables and objdump use. A layout converts between the last two. */
#pragma once

#include "base/array.h"

#include <stdbool.h>

/* One executable PT_LOAD, as far as it is backed by the file. A layout is a GArray of these. */
struct code_segment {
    uint64_t file_offset, elf_address, size;
};

/* The most segments that one image may have. */
#define LAYOUT_SEGMENTS_MAX 64

/* Returns the segment that holds `file_offset`, or NULL. */
static inline const struct code_segment *layout_find(const GArray *layout, uint64_t file_offset)
{
    ARRAY_FOR_EACH (struct code_segment, segment, layout) {
        if (file_offset - segment->file_offset < segment->size)
            return segment;
    }
    return NULL;
}

/* Whether any of the `size` bytes at `file_offset` are in a segment. */
static inline bool layout_overlaps(const GArray *layout, uint64_t file_offset, uint64_t size)
{
    ARRAY_FOR_EACH (struct code_segment, segment, layout) {
        if (file_offset - segment->file_offset < segment->size ||
            segment->file_offset - file_offset < size)
            return true;
    }
    return false;
}

static inline bool layout_to_address(const GArray *layout, uint64_t file_offset,
                                     uint64_t *elf_address)
{
    const struct code_segment *segment = layout_find(layout, file_offset);
    if (segment != NULL)
        *elf_address = file_offset - segment->file_offset + segment->elf_address;
    return segment != NULL;
}

static inline bool layout_to_offset(const GArray *layout, uint64_t elf_address,
                                    uint64_t *file_offset)
{
    ARRAY_FOR_EACH (struct code_segment, segment, layout) {
        if (elf_address - segment->elf_address < segment->size) {
            *file_offset = elf_address - segment->elf_address + segment->file_offset;
            return true;
        }
    }
    return false;
}
