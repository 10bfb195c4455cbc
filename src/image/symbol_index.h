/* The code symbols of an ELF file and its debug file, by ELF address.
 *
 * It answers as a symtab of them would, but keeps 16 bytes for each and leaves the names in the
 * files until they are asked for. So a lookup may block, and fails if the name is in a file that
 * has changed. An index belongs to the thread that its files belong to.
 *
 * A string table of up to 1.5 MiB is loaded and kept if hundreds of its names are asked for.
 *
 * It takes at most 2^24 symbols, and 4096 for one address. Sizes are cut to just under 256 MiB. */
#pragma once

#include "image/cfi.h"
#include "image/symtab.h"

typedef struct symbol_index symbol_index;

/* Indexes the .symtab and .dynsym of `file`, and the .symtab of `debug_file`, which may be NULL.
 * Without section headers, the dynamic segment leads to .dynsym. Both must outlive the index. `cfi`
 * (or NULL) bounds the symbols that state no size. */
symbol_index *symbol_index_new(elf_file *file, elf_file *debug_file, const cfi_index *cfi);
void symbol_index_free(symbol_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(symbol_index, symbol_index_free)

/* Finds the innermost symbol that holds `elf_address`, under the best of its names, which lives
 * until the index is trimmed or freed. */
bool symbol_index_lookup(symbol_index *index, uint64_t elf_address, struct symbol *symbol);

/* Returns the other names of that symbol, which live as long; see symtab_aliases(). */
GPtrArray *symbol_index_aliases(symbol_index *index, uint64_t elf_address);

/* Whether symbols start at `elf_address`, and none of them is called `name`. */
bool symbol_index_contradicts(symbol_index *index, uint64_t elf_address, const char *name);

/* Loads the file's own string tables now, as far as they are small enough to be kept. */
void symbol_index_load_names(symbol_index *index);

/* Frees the names that it has returned if they are many; see name_cache_trim(). */
void symbol_index_trim(symbol_index *index);

/* Roughly how many bytes it holds. */
size_t symbol_index_memory(const symbol_index *index);
