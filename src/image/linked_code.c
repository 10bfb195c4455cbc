#include "image/linked_code.h"

#include "image/elf_symbols.h"

struct linked_code {
    elf_file *file;
    struct code_extent span; /* from the first section of code to the last */
    GArray *starts, *ends;   /* of the functions, each sorted; NULL until needed */
};

static struct code_extent span_of_code(elf_file *file)
{
    if (elf_file_facts(file)->header.e_type == ET_REL)
        return (struct code_extent){.start = 0, .end = UINT64_MAX};

    struct code_extent span = {.start = UINT64_MAX, .end = 0};
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf_file_handle(file), at)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) == NULL || (header.sh_flags & SHF_EXECINSTR) == 0 ||
            header.sh_size == 0)
            continue;
        span.start = MIN(span.start, header.sh_addr);
        span.end = MAX(span.end, header.sh_addr + header.sh_size);
    }
    return span;
}

linked_code *linked_code_new(elf_file *file)
{
    linked_code *code = g_new(linked_code, 1);
    *code = (linked_code){.file = file, .span = span_of_code(file), .starts = NULL, .ends = NULL};
    return code;
}

void linked_code_free(linked_code *code)
{
    if (code == NULL)
        return;
    g_clear_pointer(&code->starts, g_array_unref);
    g_clear_pointer(&code->ends, g_array_unref);
    g_free(code);
}

bool linked_code_holds(const linked_code *code, struct code_extent extent)
{
    return extent.start < extent.end &&
           (code == NULL || (extent.start >= code->span.start && extent.start < code->span.end));
}

bool linked_code_is_overrun(const linked_code *code, struct code_extent extent)
{
    return code != NULL && extent.start < code->span.start && extent.end > code->span.start;
}

static void read_functions(linked_code *code)
{
    code->starts = ARRAY_NEW(uint64_t);
    code->ends = ARRAY_NEW(uint64_t);
    struct elf_range symbols, names;
    if (!elf_symbols_find(code->file, ".symtab", &symbols, &names))
        return;

    g_auto(elf_records) records = elf_records_begin(&symbols, elf_symbol_size(symbols.word_size));
    for (struct cursor record; elf_records_next(&records, &record);) {
        GElf_Sym symbol = elf_symbol_decode(record, symbols.word_size);
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        uint64_t end = symbol.st_value + symbol.st_size;
        g_array_append_val(code->starts, symbol.st_value);
        g_array_append_val(code->ends, end);
    }
    array_sort_by_first_word(code->starts);
    array_sort_by_first_word(code->ends);
}

static bool contains(const GArray *addresses, uint64_t elf_address)
{
    size_t count = ARRAY_COUNT_AT_MOST(addresses, uint64_t, elf_address);
    return count > 0 && g_array_index(addresses, uint64_t, count - 1) == elf_address;
}

static bool fits_symbols(linked_code *code, const struct code_extent *extent)
{
    if (code == NULL)
        return false;
    if (code->starts == NULL)
        read_functions(code);
    return contains(code->starts, extent->start) && contains(code->ends, extent->end);
}

static struct code_extent *extent_at(GArray *extents, unsigned index)
{
    return (void *)(extents->data + (size_t)index * g_array_get_element_size(extents));
}

void linked_code_remove_overlaps(linked_code *code, GArray *extents)
{
    array_sort_by_first_word(extents);
    unsigned kept = 0;
    for (unsigned i = 0; i < extents->len; i++) {
        const struct code_extent *next = extent_at(extents, i);
        const struct code_extent *last = kept > 0 ? extent_at(extents, kept - 1) : NULL;
        if (last != NULL && next->start < last->end) {
            bool is_equal = next->start == last->start && next->end == last->end;
            if (is_equal || fits_symbols(code, last) || !fits_symbols(code, next))
                continue;
            kept--;
        }
        memmove(extent_at(extents, kept), next, g_array_get_element_size(extents));
        kept++;
    }
    g_array_set_size(extents, kept);
}
