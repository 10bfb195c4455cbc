#include "image/relocation.h"

#include "image/elf_symbols.h"

enum { OTHER_SECTIONS_ADDRESS = 1 << 28, SECTION_ALIGNMENT = 1 << 12 };

/* DWARF needs only absolute addresses and offsets. */
static const struct machine {
    uint16_t number;
    uint32_t four_bytes, eight_bytes;
} machines[] = {
    {EM_X86_64, R_X86_64_32, R_X86_64_64},          {EM_386, R_386_32, UINT32_MAX},
    {EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64}, {EM_ARM, R_ARM_ABS32, UINT32_MAX},
    {EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64},
};

/* A debug file has the names and sizes of the sections too, and so gets the same addresses. */
void relocation_place_sections(elf_file *file)
{
    Elf *elf = elf_file_handle(file);
    size_t names;
    if (elf_file_facts(file)->header.e_type != ET_REL || elf_getshdrstrndx(elf, &names) != 0)
        return;

    uint64_t next = OTHER_SECTIONS_ADDRESS;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) == NULL || (header.sh_flags & SHF_EXECINSTR) == 0 ||
            header.sh_addr != 0 || g_strcmp0(elf_strptr(elf, names, header.sh_name), ".text") == 0)
            continue;
        header.sh_addr = next;
        next += (header.sh_size / SECTION_ALIGNMENT + 1) * SECTION_ALIGNMENT;
        gelf_update_shdr(at, &header);
    }
}

static void patch(elf_file *file, Elf_Data *target, GElf_Rela relocation, unsigned size,
                  bool has_addend, const struct elf_symbols *symbols)
{
    struct cursor field = cursor_over(target->d_buf, target->d_size);
    field.big_endian = elf_file_facts(file)->header.e_ident[EI_DATA] == ELFDATA2MSB;
    cursor_seek(&field, relocation.r_offset);
    uint64_t value = cursor_uint(&field, size);
    GElf_Sym symbol;
    if (field.failed || elf_symbols_get(symbols, GELF_R_SYM(relocation.r_info), &symbol) == NULL)
        return;

    GElf_Shdr home = {0};
    gelf_getshdr(elf_getscn(elf_file_handle(file), symbol.st_shndx), &home);
    value = home.sh_addr + symbol.st_value + (has_addend ? (uint64_t)relocation.r_addend : value);
    uint8_t *bytes = (uint8_t *)target->d_buf + relocation.r_offset;
    for (unsigned i = 0; i < size; i++)
        bytes[field.big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

static void apply_section(elf_file *file, Elf_Scn *section, const struct machine *machine)
{
    Elf *elf = elf_file_handle(file);
    GElf_Shdr header;
    struct elf_symbols symbols;
    if (gelf_getshdr(section, &header) == NULL ||
        (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
        strstr(elf_file_section_name(file, elf_getscn(elf, header.sh_info)), "debug_") == NULL ||
        !elf_symbols_open(file, elf_getscn(elf, header.sh_link), &symbols))
        return;

    Elf_Data *target = elf_file_data(file, elf_getscn(elf, header.sh_info));
    if (target == NULL)
        return;
    Elf_Data *relocations = elf_file_data(file, section);
    GElf_Rela relocation;
    for (int i = 0; elf_relocation_get(relocations, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type == machine->four_bytes || type == machine->eight_bytes)
            patch(file, target, relocation, type == machine->four_bytes ? 4 : 8,
                  header.sh_type == SHT_RELA, &symbols);
    }
    elf_file_hide(section); /* so that it is applied only once */
}

bool relocation_apply(elf_file *file)
{
    const GElf_Ehdr *header = &elf_file_facts(file)->header;
    const struct machine *machine = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        machine = machines[i].number == header->e_machine ? &machines[i] : machine;
    if (header->e_type != ET_REL || machine == NULL)
        return header->e_type != ET_REL;

    relocation_place_sections(file);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf_file_handle(file), at)) != NULL;)
        apply_section(file, at, machine);
    return true;
}
