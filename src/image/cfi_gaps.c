#include "image/cfi_gaps.h"

/* Compilers align functions to at most a cache line. */
enum { FUNCTION_ALIGNMENT_MAX = 64 };

struct gap {
    uint64_t start, end; /* ELF addresses */
};

struct gap_search {
    GArray *gaps;
    uint64_t described_end; /* of the last function that was visited */
    cfi_visitor visit;
    void *context;
};

static void add_gap_before(struct gap_search *search, uint64_t elf_address)
{
    struct gap gap = {.start = search->described_end, .end = elf_address};
    if (gap.start < gap.end)
        g_array_append_val(search->gaps, gap);
}

static void note_function(void *context, const struct cfi_function *function)
{
    struct gap_search *search = context;
    add_gap_before(search, function->start);
    search->described_end = function->start + function->size;
    search->visit(search->context, function);
}

GArray *cfi_gaps_scan(const cfi_index *index, uint64_t elf_address, uint64_t size,
                      cfi_visitor visit, void *context)
{
    struct gap_search search = {
        .gaps = ARRAY_NEW(struct gap),
        .described_end = elf_address,
        .visit = visit,
        .context = context,
    };
    cfi_index_scan(index, elf_address, size, note_function, &search);
    add_gap_before(&search, elf_address + MIN(size, UINT64_MAX - elf_address));
    return search.gaps;
}

static bool is_padding(struct gap gap)
{
    uint64_t alignment_of_end = gap.end & -gap.end;
    return gap.end - gap.start < MIN(alignment_of_end, FUNCTION_ALIGNMENT_MAX);
}

static bool has_more_than_padding(const GArray *gaps, const GElf_Shdr *section)
{
    ARRAY_FOR_EACH (struct gap, gap, gaps) {
        struct gap inside = {
            .start = MAX(gap->start, section->sh_addr),
            .end = MIN(gap->end, section->sh_addr + section->sh_size),
        };
        if (inside.start < inside.end && !is_padding(inside))
            return true;
    }
    return false;
}

static bool is_made_by_linker(const char *section_name)
{
    return g_str_has_prefix(section_name, ".plt") || g_str_equal(section_name, ".iplt") ||
           g_str_equal(section_name, ".init") || g_str_equal(section_name, ".fini");
}

bool cfi_gaps_hold_code(const GArray *gaps, elf_file *file)
{
    Elf *elf = elf_file_handle(file);
    if (!elf_file_has_sections(file))
        return has_more_than_padding(gaps, &(GElf_Shdr){.sh_size = UINT64_MAX});

    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) != NULL && (header.sh_flags & SHF_EXECINSTR) != 0 &&
            !is_made_by_linker(elf_file_section_name(file, at)) &&
            has_more_than_padding(gaps, &header))
            return true;
    }
    return false;
}

struct gap_filling {
    uint64_t last_start; /* of the last function that was visited; none starts at 0 */
    cfi_visitor visit;
    void *context;
};

static void visit_once(void *context, const struct cfi_function *function)
{
    struct gap_filling *filling = context;
    if (function->start > filling->last_start) {
        filling->last_start = function->start;
        filling->visit(filling->context, function);
    }
}

void cfi_gaps_fill(const GArray *gaps, const cfi_index *index, cfi_visitor visit, void *context)
{
    struct gap_filling filling = {.visit = visit, .context = context};
    ARRAY_FOR_EACH (struct gap, gap, gaps)
        cfi_index_scan(index, gap->start, gap->end - gap->start, visit_once, &filling);
}
