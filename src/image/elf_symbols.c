#include "image/elf_symbols.h"

bool elf_symbols_open(elf_file *file, Elf_Scn *section, struct elf_symbols *table)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL)
        return false;
    table->symbols = elf_file_data(file, section);
    table->strings = elf_file_data(file, elf_getscn(elf_file_handle(file), header.sh_link));
    return table->symbols != NULL && table->strings != NULL && table->strings->d_size > 0 &&
           ((char *)table->strings->d_buf)[table->strings->d_size - 1] == '\0';
}

const char *elf_symbols_get(const struct elf_symbols *table, size_t index, GElf_Sym *symbol)
{
    if (index > INT_MAX || gelf_getsym(table->symbols, (int)index, symbol) == NULL)
        return NULL;
    if (symbol->st_name >= table->strings->d_size)
        return "";
    return (char *)table->strings->d_buf + symbol->st_name;
}

bool elf_relocation_get(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data == NULL || gelf_getrel(data, index, &plain) == NULL)
        return data != NULL && gelf_getrela(data, index, relocation) != NULL;
    *relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}

uint32_t elf_symbol_rank(const GElf_Sym *symbol, const char *name)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return (binding == STB_LOCAL ? ELF_RANK_LOCAL : 0) |
           (name[0] == '_' ? ELF_RANK_UNDERSCORE : 0) | (binding == STB_WEAK ? ELF_RANK_WEAK : 0);
}

bool elf_symbols_find(elf_file *file, const char *name, struct elf_range *symbols,
                      struct elf_range *strings)
{
    Elf_Scn *section = elf_file_find(file, name);
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != NULL &&
        (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
        elf_file_section_range(file, section, symbols) &&
        elf_file_section_range(file, elf_getscn(elf_file_handle(file), header.sh_link), strings))
        return true;
    *symbols = (struct elf_range){0};
    *strings = (struct elf_range){0};
    return false;
}

elf_records elf_relocations_begin(elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    struct elf_range range = {0};
    if (gelf_getshdr(section, &header) == NULL ||
        (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
        !elf_file_section_range(file, section, &range))
        return elf_relocations_in(&range, false);
    return elf_relocations_in(&range, header.sh_type == SHT_RELA);
}

elf_records elf_relocations_in(const struct elf_range *range, bool has_addends)
{
    size_t words = has_addends ? 3 : 2;
    return elf_records_begin(range, range->size > 0 ? words * range->word_size : 1);
}

bool elf_relocations_next(elf_records *records, GElf_Rela *relocation)
{
    struct cursor record;
    if (!elf_records_next(records, &record))
        return false;

    /* A record without an addend ends before it, and a read past the end yields zero. */
    if (records->rest.word_size == 8) {
        relocation->r_offset = cursor_u64(&record);
        relocation->r_info = cursor_u64(&record);
        relocation->r_addend = cursor_int(&record, 8);
    } else {
        relocation->r_offset = cursor_u32(&record);
        uint32_t info = cursor_u32(&record);
        relocation->r_info = GELF_R_INFO(ELF32_R_SYM(info), ELF32_R_TYPE(info));
        relocation->r_addend = cursor_int(&record, 4);
    }
    return true;
}
