/* What is known of a thread in one frame: its registers, and the copied top of its stack. */
#pragma once

#include "base/cursor.h"
#include "unwind/arch.h"

struct unwind_registers {
    uint64_t values[UNWIND_COLUMNS_MAX];
    uint64_t known; /* a bit for each column */
};

/* How far below the stack pointer a function may keep data without moving it. No copy has that. */
enum { RED_ZONE = 128 };

struct unwind_memory {
    uint64_t runtime_address; /* of the first byte: the sampled stack pointer */
    const uint8_t *bytes;
    size_t size;
    unsigned word_size;
    enum { MISSED_NOTHING, MISSED_BEYOND, MISSED_RED_ZONE } missed; /* set by a read that fails */
};

static inline bool registers_get(const struct unwind_registers *registers, uint64_t column,
                                 uint64_t *value)
{
    if (column >= UNWIND_COLUMNS_MAX || (registers->known >> column & 1) == 0)
        return false;
    *value = registers->values[column];
    return true;
}

static inline void registers_set(struct unwind_registers *registers, unsigned column,
                                 uint64_t value)
{
    registers->values[column] = value;
    registers->known |= UINT64_C(1) << column;
}

static inline void registers_forget(struct unwind_registers *registers, unsigned column)
{
    registers->known &= ~(UINT64_C(1) << column);
}

static inline bool memory_is_red_zone(const struct unwind_memory *memory, uint64_t runtime_address)
{
    return memory->runtime_address - runtime_address - 1 < RED_ZONE;
}

/* Reads an integer of `size` bytes, from 1 to 8. */
static inline bool memory_read(struct unwind_memory *memory, uint64_t runtime_address,
                               unsigned size, uint64_t *value)
{
    uint64_t offset = runtime_address - memory->runtime_address;
    if (offset > memory->size || size > memory->size - offset) {
        memory->missed = runtime_address >= memory->runtime_address    ? MISSED_BEYOND
                         : memory_is_red_zone(memory, runtime_address) ? MISSED_RED_ZONE
                                                                       : MISSED_NOTHING;
        return false;
    }
    struct cursor cursor = cursor_over_native(memory->bytes + offset, size);
    *value = size == 8 ? cursor_u64(&cursor) : cursor_uint(&cursor, size);
    return true;
}
