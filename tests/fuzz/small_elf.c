/* Wraps bytes in a sound ELF file, so that mutations are not spent on its headers. */
#include "fuzz.h"

#include "jit/output.h"

enum { TEXT_OFFSET = 128, SECTION_COUNT = 4 };

/* Each letter of `sizes` is a number of bytes, or w for a word. */
#define PUT(out, sizes, ...) put(out, sizes, (const uint64_t[]){__VA_ARGS__})
static void put(struct output *out, const char *sizes, const uint64_t *values)
{
    for (; *sizes != '\0'; sizes++)
        output_uint(out, *values++, *sizes == 'w' ? out->target.word_size : *sizes - (unsigned)'0');
}

static void put_section(struct output *out, size_t name, uint32_t type, uint64_t flags,
                        uint64_t elf_address, size_t offset, size_t end)
{
    PUT(out, "44wwww44ww", name, type, flags, elf_address, offset, end - offset, 0, 0, 1, 0);
}

binary *fuzz_small_elf(uint16_t machine, struct cursor text, const char *name, struct cursor table)
{
    static const char names[] = "\0.text";
    const bool is_wide = machine != EM_386;
    const size_t size = cursor_left(&text), table_offset = TEXT_OFFSET + size,
                 names_offset = table_offset + cursor_left(&table),
                 headers_offset = (names_offset + sizeof names + strlen(name)) / 8 * 8 + 8,
                 header_size = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);

    struct output out = output_new((struct jit_target){machine, is_wide ? 8 : 4, false});
    output_bytes(&out, ELFMAG, SELFMAG);
    PUT(&out, "1128", is_wide ? ELFCLASS64 : ELFCLASS32, ELFDATA2LSB, EV_CURRENT, 0);
    PUT(&out, "224www4222222", ET_DYN, machine, EV_CURRENT, 0, header_size, headers_offset,
        machine == EM_PPC64 ? 2 : 0, header_size, is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr),
        1, is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), SECTION_COUNT, SECTION_COUNT - 1);
    if (is_wide)
        PUT(&out, "4488888", PT_LOAD, PF_X, TEXT_OFFSET, SMALL_ELF_TEXT_ADDRESS, 0, size, size);
    else
        PUT(&out, "4444444", PT_LOAD, TEXT_OFFSET, SMALL_ELF_TEXT_ADDRESS, 0, size, size, PF_X);

    output_reserve(&out, TEXT_OFFSET - output_size(&out));
    output_bytes(&out, text.at, size);
    output_bytes(&out, table.at, cursor_left(&table));
    output_bytes(&out, names, sizeof names);
    output_string(&out, name);
    output_reserve(&out, headers_offset - output_size(&out));

    put_section(&out, 0, SHT_NULL, 0, 0, 0, 0);
    put_section(&out, 1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, SMALL_ELF_TEXT_ADDRESS,
                TEXT_OFFSET, table_offset);
    put_section(&out, sizeof names, SHT_PROGBITS, SHF_ALLOC, SMALL_ELF_TABLE_ADDRESS, table_offset,
                names_offset);
    put_section(&out, 0, SHT_STRTAB, 0, 0, names_offset, headers_offset);

    elf_file *file = elf_file_from_memory(out.bytes->str, output_size(&out));
    g_assert_nonnull(file);
    output_clear(&out);
    return binary_new(file, "/small");
}
