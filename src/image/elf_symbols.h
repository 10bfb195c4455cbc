/* Function names from the symbol tables of an ELF file. */
#pragma once

#include "image/cfi.h"
#include "image/symtab.h"

/* A .symtab or .dynsym with its strings. */
struct elf_symbols {
    Elf_Data *symbols, *strings;
};

/* Reads the symbol table `section`, which may be NULL. */
bool elf_symbols_open(elf_file *file, Elf_Scn *section, struct elf_symbols *table);

/* Reads symbol number `index` and returns its name, borrowed from the file; NULL past the end. */
const char *elf_symbols_get(const struct elf_symbols *table, size_t index, GElf_Sym *symbol);

/* Reads relocation number `index` of `data`, which may be NULL. One without an addend gets 0. */
bool elf_relocation_get(Elf_Data *data, int index, GElf_Rela *relocation);

/* Of several names for one address, the one for which this is lowest is the best. */
uint32_t elf_symbol_rank(const GElf_Sym *symbol, const char *name);

/* Returns a sealed table, by ELF address, of the code symbols in `file` and `debug_file`. Either
 * may be NULL, and both must outlive it. `cfi` (or NULL) bounds the symbols that state no size. */
symtab *elf_symbols_read(elf_file *file, elf_file *debug_file, const cfi_index *cfi);
