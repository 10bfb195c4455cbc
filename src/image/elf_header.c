#include "image/elf_header.h"

bool elf_header_decode(const uint8_t *bytes, struct elf_header *header)
{
    if (memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return false;

    bool is_wide = bytes[EI_CLASS] == ELFCLASS64;
    unsigned word_size = is_wide ? 8 : 4;
    struct cursor fields = cursor_over(bytes, ELF_HEADER_SIZE);
    fields.big_endian = bytes[EI_DATA] == ELFDATA2MSB;
    cursor_seek(&fields, is_wide ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff));
    header->segments.offset = cursor_uint(&fields, word_size);
    header->sections.offset = cursor_uint(&fields, word_size);

    /* libelf goes by the class for the size of an entry, whatever the header says. */
    cursor_seek(&fields, is_wide ? offsetof(Elf64_Ehdr, e_phnum) : offsetof(Elf32_Ehdr, e_phnum));
    header->segments.size =
        cursor_u16(&fields) * (is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
    cursor_u16(&fields);
    header->sections.size =
        cursor_u16(&fields) * (is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
    return true;
}

bool elf_header_has_sections(const struct elf_header *header, uint64_t file_size)
{
    const struct elf_table *table = &header->sections;
    return table->offset != 0 && table->size != 0 && table->offset <= file_size &&
           table->size <= file_size - table->offset;
}
