#include "import/oprofile_symbols.h"

#include "image/elf_symbols.h"

struct mark {
    uint64_t start, section_end;
    const char *name;
    uint32_t rank;
};

static bool is_ignored(const GElf_Sym *symbol, const char *name)
{
    bool is_arm_mark = name[0] == '$' && name[1] != '\0' && strchr("atdx", name[1]) != NULL &&
                       (name[2] == '\0' || name[2] == '.');
    return GELF_ST_TYPE(symbol->st_info) == STT_SECTION || name[0] == '\0' || is_arm_mark ||
           g_str_has_prefix(name, ".L") || g_str_equal(name, "gcc2_compiled.") ||
           symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
           strnlen(name, SYMBOL_NAME_MAX) == SYMBOL_NAME_MAX;
}

static void add_marks(GArray *marks, elf_file *file)
{
    struct elf_symbols source;
    if (file == NULL || !elf_symbols_open(file, elf_file_find(file, ".symtab"), &source))
        return;
    const GElf_Ehdr *header = &elf_file_facts(file)->header;
    Elf_Scn *text = elf_file_find(file, ".text");

    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&source, i, &symbol)) != NULL; i++) {
        Elf_Scn *home = elf_getscn(elf_file_handle(file), symbol.st_shndx);
        GElf_Shdr section;
        if (is_ignored(&symbol, name) || gelf_getshdr(home, &section) == NULL ||
            (section.sh_flags & SHF_EXECINSTR) == 0)
            continue;

        /* A module's sections all start at 0, and its samples are counted from .text. */
        if (header->e_type == ET_REL && section.sh_addr == 0 && home != text)
            continue;
        uint64_t start = symbol.st_value + (header->e_type == ET_REL ? section.sh_addr : 0);
        if (header->e_machine == EM_ARM)
            start &= ~UINT64_C(1); /* marks Thumb code */

        struct mark mark = {
            .start = start,
            .section_end = section.sh_addr + section.sh_size,
            .name = name,
            .rank = elf_symbol_rank(&symbol, name),
        };
        if (start - section.sh_addr < section.sh_size)
            g_array_append_val(marks, mark);
    }
}

symtab *oprofile_symbols_read(binary *code)
{
    g_autoptr(GArray) marks = ARRAY_NEW(struct mark);
    add_marks(marks, binary_file(code));
    add_marks(marks, binary_debug_file(code));
    if (marks->len == 0)
        return NULL;
    array_sort_by_first_word(marks);

    symtab *table = symtab_new();
    ARRAY_FOR_EACH (struct mark, mark, marks) {
        size_t next = ARRAY_COUNT_AT_MOST(marks, struct mark, mark->start);
        uint64_t end = mark->section_end;
        if (next < marks->len)
            end = MIN(end, g_array_index(marks, struct mark, next).start);
        symtab_add(
            table,
            (struct symbol){.start = mark->start, .size = end - mark->start, .name = mark->name},
            mark->rank);
    }
    symtab_seal(table);
    return table;
}
