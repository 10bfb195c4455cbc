/* All that the unwinder knows about one architecture. Registers go by their DWARF column. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Columns at or above an architecture's `column_count` (vector registers) are not tracked. */
#define UNWIND_COLUMNS_MAX 34

/* How many bytes of code the two questions below are given. */
#define UNWIND_CALL_BYTES 8
#define UNWIND_PROLOGUE_BYTES 64

struct unwind_arch {
    uint16_t elf_machine;
    unsigned word_size;
    unsigned column_count;
    uint8_t pc_column, sp_column, fp_column;

    /* The registers to ask perf for, and the column of each by its bit in that mask. */
    uint64_t perf_register_mask;
    const uint8_t *perf_register_columns;

    /* Whether `code`, the bytes before a supposed return address, ends with a call. */
    bool (*ends_with_call)(const uint8_t code[UNWIND_CALL_BYTES]);

    /* Whether a function has its own frame in the frame pointer, judging by the `size` bytes from
     * its start that it has executed, and the first byte of the instruction that it is at. */
    bool (*has_frame)(const uint8_t *prologue, size_t size, uint8_t next);
};

extern const struct unwind_arch unwind_arch_x86_64;

/* The architecture that this build runs on, or NULL if it cannot be unwound. */
static inline const struct unwind_arch *unwind_arch_native(void)
{
#if defined(__x86_64__) && defined(__LP64__)
    return &unwind_arch_x86_64;
#else
    return NULL;
#endif
}
