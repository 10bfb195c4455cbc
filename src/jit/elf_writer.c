#include "jit/elf_writer.h"

#include "base/array.h"
#include "base/error.h"
#include "jit/dwarf_writer.h"

/* Functions that lie closer than this share a section, with zeros between them. */
enum { GAP_MAX = 4096 };

struct region {
    const struct jit_code *first, *last;
};

struct writer {
    struct output file, symbols, symbol_names, section_names;
    struct output dwarf[DWARF_PARTS];
    GArray *sections; /* of Elf64_Shdr, whatever the class */
};

static uint64_t end_of(const struct jit_code *code)
{
    return code->runtime_address + code->size;
}

static bool find_regions(const struct jit_code *functions, size_t count, unsigned word_size,
                         GArray *regions, GError **error)
{
    uint64_t highest = UINT64_MAX >> (64 - 8 * word_size), total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct jit_code *code = &functions[i];
        uint64_t floor = i > 0 ? end_of(code - 1) : 0;
        if (code->runtime_address < floor || code->runtime_address > highest ||
            code->size > highest - code->runtime_address)
            return fail(error, ERROR_MALFORMED,
                        "the code at 0x%" G_GINT64_MODIFIER
                        "x overlaps other code, or lies beyond the address space",
                        code->runtime_address);

        bool joins = i > 0 && code->runtime_address - floor < GAP_MAX &&
                     (code->bytes == NULL) == (code[-1].bytes == NULL);
        if (joins)
            g_array_index(regions, struct region, regions->len - 1).last = code;
        else
            g_array_append_val(regions, ((struct region){.first = code, .last = code}));
        if (code->bytes != NULL)
            total += end_of(code) - (joins ? floor : code->runtime_address);
    }

    if (total > JIT_ELF_MAX || regions->len > JIT_ELF_REGIONS_MAX)
        return fail(error, ERROR_MALFORMED,
                    "one ELF file holds at most %u bytes of code, in %d regions", JIT_ELF_MAX,
                    JIT_ELF_REGIONS_MAX);
    return true;
}

static bool is_wide(const struct output *out)
{
    return out->target.word_size == 8;
}

static void add_section(struct writer *w, const char *name, Elf64_Shdr header)
{
    header.sh_name = (uint32_t)output_string(&w->section_names, name);
    header.sh_addralign = header.sh_addralign ?: 1;
    g_array_append_val(w->sections, header);
}

static void write_section(struct writer *w, const char *name, const struct output *contents,
                          Elf64_Shdr header)
{
    output_reserve(&w->file, -output_size(&w->file) % 8);
    header.sh_offset = output_size(&w->file);
    add_section(w, name, header); /* which lengthens the contents, if they are the names */
    g_array_index(w->sections, Elf64_Shdr, w->sections->len - 1).sh_size = output_size(contents);
    output_bytes(&w->file, contents->bytes->str, output_size(contents));
}

static void write_symbol(struct output *out, Elf64_Sym symbol)
{
    output_uint(out, symbol.st_name, 4);
    if (!is_wide(out)) {
        output_word(out, symbol.st_value);
        output_word(out, symbol.st_size);
    }
    output_uint(out, symbol.st_info, 1);
    output_uint(out, symbol.st_other, 1);
    output_uint(out, symbol.st_shndx, 2);
    if (is_wide(out)) {
        output_word(out, symbol.st_value);
        output_word(out, symbol.st_size);
    }
}

static void write_region(struct writer *w, const struct region *region)
{
    uint64_t start = region->first->runtime_address;
    size_t offset = output_size(&w->file);

    for (const struct jit_code *code = region->first; code <= region->last; code++) {
        if (code->bytes != NULL) {
            output_reserve(&w->file,
                           offset + (code->runtime_address - start) - output_size(&w->file));
            output_bytes(&w->file, code->bytes, code->size);
        }
        write_symbol(&w->symbols,
                     (Elf64_Sym){.st_name = (uint32_t)output_string(&w->symbol_names, code->name),
                                 .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                 .st_shndx = (uint16_t)w->sections->len,
                                 .st_value = code->runtime_address,
                                 .st_size = code->size});
    }

    /* gdb wants there to be a .text. */
    g_autofree char *name = g_strdup_printf(".text.%u", w->sections->len - 1);
    add_section(w, w->sections->len == 1 ? ".text" : name,
                (Elf64_Shdr){.sh_type = region->first->bytes != NULL ? SHT_PROGBITS : SHT_NOBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_addr = start,
                             .sh_offset = offset,
                             .sh_size = end_of(region->last) - start});
}

static void write_tables(struct writer *w)
{
    static const char *const dwarf_names[DWARF_PARTS] = {[DWARF_INFO] = ".debug_info",
                                                         [DWARF_ABBREV] = ".debug_abbrev",
                                                         [DWARF_LINE] = ".debug_line",
                                                         [DWARF_STR] = ".debug_str"};
    for (size_t i = 0; i < DWARF_PARTS; i++) {
        if (output_size(&w->dwarf[i]) > 0)
            write_section(w, dwarf_names[i], &w->dwarf[i], (Elf64_Shdr){.sh_type = SHT_PROGBITS});
    }
    write_section(
        w, ".symtab", &w->symbols,
        (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                     .sh_link = w->sections->len + 1,
                     .sh_info = 1, /* the first global symbol */
                     .sh_addralign = w->file.target.word_size,
                     .sh_entsize = is_wide(&w->file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)});
    write_section(w, ".strtab", &w->symbol_names, (Elf64_Shdr){.sh_type = SHT_STRTAB});
    write_section(w, ".shstrtab", &w->section_names, (Elf64_Shdr){.sh_type = SHT_STRTAB});
    output_reserve(&w->file, -output_size(&w->file) % 8);
}

static void write_section_header(struct output *out, const Elf64_Shdr *header)
{
    output_uint(out, header->sh_name, 4);
    output_uint(out, header->sh_type, 4);
    output_word(out, header->sh_flags);
    output_word(out, header->sh_addr);
    output_word(out, header->sh_offset);
    output_word(out, header->sh_size);
    output_uint(out, header->sh_link, 4);
    output_uint(out, header->sh_info, 4);
    output_word(out, header->sh_addralign);
    output_word(out, header->sh_entsize);
}

static void write_program_header(struct output *out, const Elf64_Shdr *section)
{
    output_uint(out, PT_LOAD, 4);
    if (is_wide(out))
        output_uint(out, PF_R | PF_X, 4);
    output_word(out, section->sh_offset);
    output_word(out, section->sh_addr);
    output_word(out, section->sh_addr);
    output_word(out, section->sh_type == SHT_NOBITS ? 0 : section->sh_size);
    output_word(out, section->sh_size);
    if (!is_wide(out))
        output_uint(out, PF_R | PF_X, 4);
    output_word(out, 1);
}

/* Ends the file with its tables of headers, and fills in the header at its start. */
static void write_headers(struct writer *w, unsigned segment_count)
{
    struct output *file = &w->file;
    size_t segments_offset = segment_count > 0 ? output_size(file) : 0;
    for (unsigned i = 1; i <= segment_count; i++)
        write_program_header(file, &g_array_index(w->sections, Elf64_Shdr, i));
    size_t sections_offset = output_size(file);
    ARRAY_FOR_EACH (Elf64_Shdr, section, w->sections)
        write_section_header(file, section);

    bool wide = is_wide(file);
    struct output header = output_new(file->target);
    output_bytes(&header, ELFMAG, SELFMAG);
    output_uint(&header, wide ? ELFCLASS64 : ELFCLASS32, 1);
    output_uint(&header, file->target.big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
    output_uint(&header, EV_CURRENT, 1);
    output_reserve(&header, EI_NIDENT - output_size(&header));
    output_uint(&header, ET_EXEC, 2);
    output_uint(&header, file->target.machine, 2);
    output_uint(&header, EV_CURRENT, 4);
    output_word(&header, 0); /* no entry point */
    output_word(&header, segments_offset);
    output_word(&header, sections_offset);
    output_uint(&header, 0, 4); /* no flags */
    output_uint(&header, wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
    output_uint(&header, wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), 2);
    output_uint(&header, segment_count, 2);
    output_uint(&header, wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    output_uint(&header, w->sections->len, 2);
    output_uint(&header, w->sections->len - 1, 2); /* their names come last */
    memcpy(file->bytes->str, header.bytes->str, output_size(&header));
    output_clear(&header);
}

GBytes *jit_elf_write(struct jit_target target, const struct jit_code *functions, size_t count,
                      GError **error)
{
    g_autoptr(GArray) regions = ARRAY_NEW(struct region);
    if (!find_regions(functions, count, target.word_size, regions, error))
        return NULL;

    g_autoptr(GArray) sections = g_array_set_size(ARRAY_NEW(Elf64_Shdr), 1);
    struct writer w = {
        .file = output_new(target),
        .symbols = output_new(target),
        .symbol_names = output_new(target),
        .section_names = output_new(target),
        .sections = sections,
    };
    for (size_t i = 0; i < DWARF_PARTS; i++)
        w.dwarf[i] = output_new(target);
    output_reserve(&w.file, sizeof(Elf64_Ehdr));
    output_string(&w.symbol_names, "");
    output_string(&w.section_names, "");
    write_symbol(&w.symbols, (Elf64_Sym){0});

    ARRAY_FOR_EACH (struct region, region, regions)
        write_region(&w, region);
    dwarf_write(w.dwarf, functions, count);
    write_tables(&w);
    write_headers(&w, regions->len <= LAYOUT_SEGMENTS_MAX ? regions->len : 0);

    for (size_t i = 0; i < DWARF_PARTS; i++)
        output_clear(&w.dwarf[i]);
    output_clear(&w.symbols);
    output_clear(&w.symbol_names);
    output_clear(&w.section_names);
    return g_string_free_to_bytes(w.file.bytes);
}
