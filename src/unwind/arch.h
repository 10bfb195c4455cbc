/* All that the unwinder knows about one architecture. Registers go by their DWARF column. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Columns at or above an architecture's `column_count` (vector registers) are not tracked. */
#define UNWIND_COLUMNS_MAX 34

/* How many bytes of code the two questions below are given. */
#define UNWIND_CALL_BYTES 8
#define UNWIND_PROLOGUE_BYTES 64

/* How functions link their frames, for code that has no rules. */
enum frame_style {
    FRAMES_PUSHED, /* the frame pointer points to its old value, and the call pushed what follows */
    FRAMES_RECORDED,     /* it points to the same pair, but that may lie anywhere in the frame */
    FRAMES_BACK_CHAINED, /* the stack pointer points to its old value, in every function that calls
                          */
};

/* The code that a signal handler returns to, if it has no rules of its own. */
struct signal_return {
    uint8_t code[12];
    unsigned size, second_offset; /* that of its system call, unless it pops before */
    int32_t context_offset;       /* from the stack pointer to the saved registers */
    const uint8_t *slots;         /* where each column is among them; NULL if in column order */
};

struct unwind_arch {
    uint16_t elf_machine;
    unsigned word_size;
    unsigned column_count;
    uint8_t pc_column, sp_column, fp_column;
    uint8_t link_column; /* where a call leaves its return address; 0 if on the stack */
    enum frame_style frames;
    bool signs_return_addresses;
    const struct signal_return *signal_returns; /* up to one of size 0; or NULL */

    /* Takes a DWARF register number to its column; NULL if they are the same. */
    uint64_t (*column_of)(uint64_t dwarf_number);

    /* The registers to ask perf for, and the column of each by its bit in that mask. */
    uint64_t perf_register_mask;
    const uint8_t *perf_register_columns; /* NULL if a column is its bit */

    /* The architecture of the 32-bit programs that this one runs, if they can be unwound. */
    const struct unwind_arch *narrow;

    /* Whether `code`, the bytes before a supposed return address, ends with a call. */
    bool (*ends_with_call)(const uint8_t code[UNWIND_CALL_BYTES]);

    /* Whether a function has its own frame in the frame pointer, judging by the `size` bytes from
     * its start that it has executed, and the first four of the instruction that it is at. */
    bool (*has_frame)(const uint8_t *prologue, size_t size, uint32_t next);
};

extern const struct unwind_arch unwind_arch_x86_64, unwind_arch_i386, unwind_arch_arm64,
    unwind_arch_power;

/* Whether the register that has `bit` in perf's mask is one that unwinding uses. If so, this also
 * gives its column. A perf.data may have any other register too. */
static inline bool unwind_arch_perf_column(const struct unwind_arch *arch, unsigned bit,
                                           unsigned *column)
{
    if ((arch->perf_register_mask >> bit & 1) == 0)
        return false;
    *column = arch->perf_register_columns != NULL ? arch->perf_register_columns[bit] : bit;
    return true;
}

/* Each returns NULL for an architecture that cannot be unwound. */
const struct unwind_arch *unwind_arch_native(void);
const struct unwind_arch *unwind_arch_named(const char *uname_machine);
const struct unwind_arch *unwind_arch_of_elf(const GElf_Ehdr *header);
