/* Named address ranges: the symbols of an ELF file, of the kernel, or of an image in a session.
 * A table is filled, sealed, and then only read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Longer names are cut to this many bytes. */
#define SYMBOL_NAME_MAX 65535

struct symbol {
    uint64_t start, size;
    const char *name; /* mangled; "" for a function known only by its extent */
};

typedef struct symtab symtab;

symtab *symtab_new(void);
void symtab_free(symtab *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(symtab, symtab_free)

/* Adds `symbol`, whose name must outlive the table. Of several that start at one address, the one
 * with the lowest `rank` is kept, and of those the first. An empty range is ignored. */
void symtab_add(symtab *table, struct symbol symbol, uint32_t rank);

/* Returns a copy of `length` bytes of `name` that lives as long as the table. */
const char *symtab_keep_name(symtab *table, const char *name, size_t length);

/* Prepares the table for lookups. It may be added to and sealed again. */
void symtab_seal(symtab *table);

/* Whether it has doubled since it was last sealed, so that sealing it again would repay the time.
 */
bool symtab_is_mostly_new(const symtab *table);

/* Adds a copy of `symbol` to a sealed table in which none overlap, and leaves that sealed. */
void symtab_insert(symtab *table, struct symbol symbol);

/* Returns the innermost symbol that holds `address`, or NULL. A gap has no name: it never takes
 * that of the symbol before it. */
const struct symbol *symtab_lookup(const symtab *table, uint64_t address);

/* Returns the other names that were added for just the range of `symbol`, as where a linker folded
 * functions with the same code. Variants of its own name are left out. The array borrows them. */
GPtrArray *symtab_aliases(const symtab *table, const struct symbol *symbol);

/* Returns the symbols in order of address, and NULL past the last. */
const struct symbol *symtab_at(const symtab *table, size_t index);
