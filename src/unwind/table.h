/* The unwind rules of one binary, compiled a function at a time as samples land in it.
 * A table belongs to one thread at a time. */
#pragma once

#include "image/binary.h"
#include "unwind/rule.h"

typedef struct unwind_table unwind_table;

/* Returns a table for `code`, which must outlive it; or NULL if its architecture is unknown. */
unwind_table *unwind_table_new(binary *code);
void unwind_table_free(unwind_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(unwind_table, unwind_table_free)

const struct unwind_arch *unwind_table_arch(const unwind_table *table);
binary *unwind_table_binary(const unwind_table *table);

/* Returns the rule at `elf_address`, which lives as long as the table; or NULL if there is none. */
const struct rule *unwind_table_lookup(unwind_table *table, uint64_t elf_address);
