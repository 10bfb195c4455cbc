/* An unwind table that reads its binary itself, with no loader in between. */
#pragma once

#include "unwind/table.h"

static inline stated_block *direct_read_block(void *code, uint64_t elf_address)
{
    return stated_block_read(code, elf_address);
}

static inline bool direct_examine(void *code, const struct site_query *query, struct site *site)
{
    site_examine(code, query, site);
    return true;
}

/* Returns NULL if the architecture of `code`, which must outlive the table, cannot be unwound. */
static inline unwind_table *direct_table_new(binary *code)
{
    const struct unwind_arch *arch = unwind_arch_of_elf(&elf_file_facts(binary_file(code))->header);
    struct unwind_source source = {
        .read_block = direct_read_block, .examine = direct_examine, .context = code};
    return arch != NULL ? unwind_table_new(arch, source) : NULL;
}

/* Whether the table has other rules than are stated for the function at `elf_address`. */
static inline bool direct_is_corrected(binary *code, uint64_t elf_address)
{
    stated_block *block = stated_block_read(code, elf_address);
    const struct stated_function *function = stated_block_find(block, elf_address);
    bool is_corrected = function != NULL && function->is_corrected;
    stated_block_free(block);
    return is_corrected;
}
