/* The unwind information that a binary states for one block of its code, copied out of the file.
 *
 * It comes from Go's table where that has any, and otherwise from call frame information. A block
 * does not change once it is read, and needs nothing more of the file. */
#pragma once

#include "image/binary.h"
#include "unwind/rule.h"

/* Blocks begin at the ELF addresses that are multiples of this. */
#define STATED_BLOCK_SIZE (UINT64_C(1) << 16)

struct stated_function {
    uint64_t start; /* an ELF address, perhaps in an earlier block */
    uint32_t size;
    bool is_go : 1;
    bool is_corrected : 1; /* see corrections.h */

    /* Only stated_block.c reads the rest. */
    uint8_t go_flags;
    uint16_t common;         /* which of the block's common entries it shares */
    uint32_t offset, length; /* of its instructions or frame sizes, in the block's bytes */
    uint64_t source_address; /* the ELF address that its instructions had */
};

typedef struct stated_block stated_block;

/* Reads the block that holds `elf_address`. This is the only call here that touches the file. */
stated_block *stated_block_read(binary *code, uint64_t elf_address);

/* Accepts NULL. */
void stated_block_free(stated_block *block);

/* Returns the functions that overlap the block, by start. */
const struct stated_function *stated_block_functions(const stated_block *block, size_t *count);

/* Returns the function that holds `elf_address`, or NULL. */
const struct stated_function *stated_block_find(const stated_block *block, uint64_t elf_address);

/* Like rule_compile(). The expressions in the rules live as long as the block. */
void stated_block_compile(const stated_block *block, const struct stated_function *function,
                          const struct unwind_arch *arch, uint64_t columns, rule_sink sink,
                          void *context);

/* Roughly the bytes that the block takes. */
size_t stated_block_memory(const stated_block *block);
