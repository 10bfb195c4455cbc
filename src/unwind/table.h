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

/* Likewise, by inference.h, for an instruction that has no rule. */
const struct rule *unwind_table_infer(unwind_table *table, uint64_t elf_address, bool is_return);

/* Receives the rule, or NULL, that holds from `elf_address` until the next call. */
typedef void (*unwind_row_sink)(void *context, uint64_t elf_address, const struct rule *rule);

/* Passes on the rules that are stated for a range, in order, without keeping them. The first may
 * start before it, and the last after. They may leave out all registers but those that link frames.
 */
void unwind_table_scan(unwind_table *table, uint64_t elf_address, uint64_t size,
                       unwind_row_sink sink, void *context);
