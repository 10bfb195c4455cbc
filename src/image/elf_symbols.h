/* The records of an ELF file's symbol tables and relocation sections. A table can be loaded whole,
 * for a caller that needs all of it, or be left in the file and read as a range. */
#pragma once

#include "image/elf_file.h"
#include "image/symtab.h"

/* A .symtab or .dynsym with its strings, loaded whole. */
struct elf_symbols {
    Elf_Data *symbols, *strings;
};

/* Reads the symbol table `section`, which may be NULL. */
bool elf_symbols_open(elf_file *file, Elf_Scn *section, struct elf_symbols *table);

/* Reads symbol number `index` and returns its name, borrowed from the file; NULL past the end. */
const char *elf_symbols_get(const struct elf_symbols *table, size_t index, GElf_Sym *symbol);

/* Reads relocation number `index` of `data`, which may be NULL. One without an addend gets 0. */
bool elf_relocation_get(Elf_Data *data, int index, GElf_Rela *relocation);

/* Of several names for one address, the one with the fewest of these wins; the higher bits first.
 * The last three are OProfile's order. */
enum {
    ELF_RANK_OBSOLETE = 1 << 3, /* an old version kept for old programs, as cfree is for free */
    ELF_RANK_LOCAL = 1 << 2,
    ELF_RANK_UNDERSCORE = 1 << 1,
    ELF_RANK_WEAK = 1 << 0,
};

/* Returns the ELF_RANK bits of a symbol, other than the one for its version. */
uint32_t elf_symbol_rank(const GElf_Sym *symbol, const char *name);

/* Finds the symbol table called `name` and its strings, and loads neither. On failure, both ranges
 * are empty. */
bool elf_symbols_find(elf_file *file, const char *name, struct elf_range *symbols,
                      struct elf_range *strings);

/* The size of one symbol in a file whose addresses have `word_size` bytes. */
static inline size_t elf_symbol_size(unsigned word_size)
{
    return word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Decodes one symbol of such a file. */
static inline GElf_Sym elf_symbol_decode(struct cursor record, unsigned word_size)
{
    GElf_Sym symbol = {.st_name = cursor_u32(&record)};
    if (word_size == 4) {
        symbol.st_value = cursor_u32(&record);
        symbol.st_size = cursor_u32(&record);
    }
    symbol.st_info = cursor_u8(&record);
    symbol.st_other = cursor_u8(&record);
    symbol.st_shndx = cursor_u16(&record);
    if (word_size == 8) {
        symbol.st_value = cursor_u64(&record);
        symbol.st_size = cursor_u64(&record);
    }
    return symbol;
}

/* Begins to stream the relocations of `section`. There are none if it is NULL or of another type.
 * The caller clears the result. */
elf_records elf_relocations_begin(elf_file *file, Elf_Scn *section);

/* Likewise for the relocations in `range`. */
elf_records elf_relocations_in(const struct elf_range *range, bool has_addends);

/* Reads the next of them. One without an addend gets 0. */
bool elf_relocations_next(elf_records *records, GElf_Rela *relocation);
