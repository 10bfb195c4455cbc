/* An index is a list of rows in order of start, each of which leads to an FDE. They are those of
 * the linker's search table, or else our own. The linker's may lead to FDEs that describe no code,
 * or that we cannot read. Those rows are stepped over, as if they were not there. */
#include "image/cfi.h"

#include "image/eh_frame_hdr.h"
#include "image/linked_code.h"

/* So many useless rows in succession end a search. */
enum { SKIPPED_ROWS_MAX = 16 };

/* So many FDEs are tried for one row of the linker's table. */
enum { FDES_PER_ROW_MAX = 4 };

/* The FDEs of a hostile file may overlap. So a scan ends once it has read this much more of them
 * than there is code in its range. */
enum { SCAN_EXCESS_MAX = 64 << 20 };

/* So much of a file is searched for an .eh_frame that no header leads to, and so many things that
 * look like its start are tried in each segment. */
enum { SEARCHED_SIZE_MAX = 256 << 20, SEARCHED_CIES_MAX = 64 };

struct row {
    uint64_t start;
    uint64_t fde_offset;
};

struct cfi_index {
    enum cfi_dialect dialect;
    cfi_reader *reader;
    size_t row_count;

    /* Functions without a name are asked about again and again, so each row's size is remembered
     * once its FDE has been read. It is 0 until then, and for a function of 64 KiB or more. */
    uint16_t *known_sizes;

    /* With the linker's table, this is the whole segment that holds .eh_frame. */
    struct elf_range section;

    struct row *rows; /* our own, if `search_table` is NULL */
    eh_frame_hdr *search_table;
    elf_file *file; /* that `search_table` is in */
};

static cfi_index *index_new(const struct elf_range *section, enum cfi_dialect dialect)
{
    cfi_index *index = g_new0(cfi_index, 1);
    index->dialect = dialect;
    index->reader = cfi_reader_new(dialect);
    index->section = *section;
    return index;
}

/* Linkers take the FDEs of dropped code out of .eh_frame, but leave them in .debug_frame. Unless
 * `code` is NULL, it says which those are. */
static cfi_index *index_by_reading(const struct elf_range *section, enum cfi_dialect dialect,
                                   linked_code *code)
{
    struct described {
        struct code_extent extent;
        uint64_t fde_offset;
    };
    cfi_index *index = index_new(section, dialect);
    g_autoptr(GArray) functions = ARRAY_NEW(struct described);
    uint64_t offset = 0;
    for (uint64_t size; (size = cfi_entry_size(section, offset)) != 0; offset += size) {
        struct cfi_function function;
        if (!cfi_reader_read(index->reader, section, offset, CFI_EXTENT, &function))
            continue;
        struct described described = {
            .extent = {.start = function.start, .end = function.start + function.size},
            .fde_offset = offset,
        };
        if (linked_code_holds(code, described.extent))
            g_array_append_val(functions, described);
    }
    if (code != NULL)
        linked_code_remove_overlaps(code, functions);

    g_autoptr(GArray) rows = ARRAY_NEW(struct row);
    ARRAY_FOR_EACH (struct described, function, functions) {
        struct row row = {.start = function->extent.start, .fde_offset = function->fde_offset};
        g_array_append_val(rows, row);
    }
    array_sort_by_first_word(rows);
    index->rows = array_steal_exactly(rows, &index->row_count);
    index->known_sizes = g_new0(uint16_t, index->row_count);
    return index;
}

cfi_index *cfi_index_new(const struct elf_section *section, enum cfi_dialect dialect)
{
    struct elf_range range = {
        .memory = section->bytes.at,
        .size = cursor_left(&section->bytes),
        .elf_address = section->elf_address + cursor_offset(&section->bytes),
        .word_size = section->word_size,
        .big_endian = section->bytes.big_endian,
    };
    return index_by_reading(&range, dialect, NULL);
}

static cfi_index *index_section(elf_file *file, const char *name, enum cfi_dialect dialect)
{
    struct elf_range section;
    if (!elf_file_section_range(file, elf_file_find(file, name), &section))
        return NULL;
    g_autoptr(linked_code) code = dialect == CFI_DEBUG_FRAME ? linked_code_new(file) : NULL;
    return index_by_reading(&section, dialect, code);
}

/* Whether a CIE that compilers would write starts at `offset`, and an FDE of its own follows it. */
static bool starts_eh_frame(const struct elf_range *segment, uint64_t offset)
{
    g_autoptr(cfi_reader) reader = cfi_reader_new(CFI_EH_FRAME);
    struct elf_range rest = elf_range_from(segment, offset);
    struct cfi_function function;
    return cfi_reader_read(reader, &rest, cfi_entry_size(&rest, 0), CFI_EXTENT, &function);
}

static cfi_index *search_segment(const struct elf_range *segment)
{
    /* After its length, a CIE has a word of zeros, its version, and the letters of its dialect. */
    enum { WORD_SIZE = 4, DIALECT_OFFSET = 8 };
    static const uint8_t dialect[WORD_SIZE] = {1, 'z', 'R', '\0'};
    uint64_t offset = -segment->elf_address % WORD_SIZE + DIALECT_OFFSET;
    struct elf_range rest = elf_range_from(segment, offset);
    g_auto(elf_records) words = elf_records_begin(&rest, WORD_SIZE);
    unsigned tries = 0;
    for (struct cursor word; tries < SEARCHED_CIES_MAX && elf_records_next(&words, &word);
         offset += WORD_SIZE) {
        if (memcmp(word.at, dialect, WORD_SIZE) != 0)
            continue;
        tries++;
        if (starts_eh_frame(segment, offset - DIALECT_OFFSET)) {
            rest = elf_range_from(segment, offset - DIALECT_OFFSET);
            return index_by_reading(&rest, CFI_EH_FRAME, NULL);
        }
    }
    return NULL;
}

/* A static program has no program header for its .eh_frame, since it knows where that is. */
static cfi_index *search_for_eh_frame(elf_file *file)
{
    cfi_index *index = NULL;
    uint64_t allowance = SEARCHED_SIZE_MAX;
    GElf_Phdr header;
    for (int i = 0; index == NULL && gelf_getphdr(elf_file_handle(file), i, &header) != NULL; i++) {
        struct elf_range segment;
        if (header.p_type != PT_LOAD || (header.p_flags & PF_W) != 0 ||
            !elf_file_segment_range(file, header.p_vaddr, &segment) || segment.size > allowance)
            continue;
        allowance -= segment.size;
        index = search_segment(&segment);
    }
    return index;
}

static cfi_index *index_eh_frame(elf_file *file)
{
    g_autoptr(eh_frame_hdr) header = eh_frame_hdr_open(file);
    if (header == NULL && !elf_file_has_sections(file))
        return search_for_eh_frame(file);

    struct elf_range segment;
    if (header == NULL ||
        !elf_file_segment_range(file, eh_frame_hdr_section_address(header), &segment))
        return index_section(file, ".eh_frame", CFI_EH_FRAME);

    if (eh_frame_hdr_count(header) == 0) {
        struct elf_range rest =
            elf_range_from(&segment, eh_frame_hdr_section_address(header) - segment.elf_address);
        rest.size = MIN(rest.size, ELF_SECTION_MAX);
        return index_section(file, ".eh_frame", CFI_EH_FRAME)
                   ?: index_by_reading(&rest, CFI_EH_FRAME, NULL);
    }

    cfi_index *index = index_new(&segment, CFI_EH_FRAME);
    index->row_count = eh_frame_hdr_count(header);
    index->known_sizes = g_new0(uint16_t, index->row_count);
    index->search_table = g_steal_pointer(&header);
    index->file = file;
    return index;
}

cfi_index *cfi_index_from_file(elf_file *file, enum cfi_dialect dialect)
{
    return dialect == CFI_EH_FRAME ? index_eh_frame(file)
                                   : index_section(file, ".debug_frame", CFI_DEBUG_FRAME);
}

void cfi_index_free(cfi_index *index)
{
    if (index == NULL)
        return;
    cfi_reader_free(index->reader);
    eh_frame_hdr_free(index->search_table);
    g_free(index->known_sizes);
    g_free(index->rows);
    g_free(index);
}

size_t cfi_index_memory(const cfi_index *index)
{
    if (index == NULL)
        return 0;
    size_t rows = index->search_table != NULL ? eh_frame_hdr_memory(index->search_table)
                                              : index->row_count * sizeof(struct row);
    return sizeof *index + cfi_reader_memory(index->reader) + rows +
           index->row_count * sizeof *index->known_sizes;
}

static size_t count_rows_at_most(const cfi_index *index, uint64_t elf_address)
{
    return index->search_table != NULL
               ? eh_frame_hdr_count_at_most(index->search_table, elf_address)
               : count_at_most(index->rows, index->row_count, sizeof(struct row), elf_address);
}

static uint64_t start_of_row(const cfi_index *index, size_t row)
{
    return index->search_table != NULL ? eh_frame_hdr_start(index->search_table, row)
                                       : index->rows[row].start;
}

static bool read_fde(const cfi_index *index, cfi_reader *reader, size_t row, enum cfi_detail detail,
                     struct cfi_function *function)
{
    if (index->search_table == NULL)
        return cfi_reader_read(reader, &index->section, index->rows[row].fde_offset, detail,
                               function);

    /* BOLT can leave some FDEs in the segment where they were before it rewrote the file. */
    uint64_t fde_address = eh_frame_hdr_fde_address(index->search_table, row);
    struct elf_range segment = index->section;
    if (fde_address - segment.elf_address >= segment.size &&
        !elf_file_segment_range(index->file, fde_address, &segment))
        return false;

    /* lld and BOLT list only the first FDE with each start. That may be of an empty function, and
     * the FDE of the function that really starts there then follows it. */
    uint64_t offset = fde_address - segment.elf_address;
    for (unsigned tries = 0; tries < FDES_PER_ROW_MAX; tries++) {
        if (cfi_reader_read(reader, &segment, offset, detail, function))
            return function->start == start_of_row(index, row);
        offset += cfi_entry_size(&segment, offset);
    }
    return false;
}

static bool read_row(const cfi_index *index, cfi_reader *reader, size_t row, enum cfi_detail detail,
                     struct cfi_function *function)
{
    if (!read_fde(index, reader, row, detail, function))
        return false;
    if (function->size <= UINT16_MAX)
        index->known_sizes[row] = (uint16_t)function->size;
    return true;
}

/* Reads the last function of the first `count` rows, and returns whether it holds `elf_address`. */
static bool last_function_holds(const cfi_index *index, cfi_reader *reader, size_t count,
                                uint64_t elf_address, struct cfi_function *function)
{
    for (size_t skipped = 0; skipped < MIN(count, SKIPPED_ROWS_MAX); skipped++) {
        if (read_row(index, reader, count - 1 - skipped, CFI_INSTRUCTIONS, function))
            return elf_address - function->start < function->size;
    }
    return false;
}

bool cfi_index_lookup(const cfi_index *index, uint64_t elf_address, struct cfi_function *function)
{
    return index != NULL &&
           last_function_holds(index, index->reader, count_rows_at_most(index, elf_address),
                               elf_address, function);
}

/* Returns 0 if the row leads to no function. */
static uint64_t size_in_row(const cfi_index *index, size_t row)
{
    if (index->known_sizes[row] != 0)
        return index->known_sizes[row];
    struct cfi_function function;
    return read_row(index, index->reader, row, CFI_EXTENT, &function) ? function.size : 0;
}

bool cfi_index_extent_at(const cfi_index *index, uint64_t elf_address, uint64_t *start,
                         uint64_t *size)
{
    size_t count = index != NULL ? count_rows_at_most(index, elf_address) : 0;
    for (size_t skipped = 0; skipped < MIN(count, SKIPPED_ROWS_MAX); skipped++) {
        *start = start_of_row(index, count - 1 - skipped);
        *size = size_in_row(index, count - 1 - skipped);
        if (*size != 0)
            return *start <= elf_address && elf_address - *start < *size;
    }
    return false;
}

uint64_t cfi_index_next_start(const cfi_index *index, uint64_t elf_address)
{
    if (index == NULL)
        return UINT64_MAX;
    size_t first = count_rows_at_most(index, elf_address);
    for (size_t row = first; row < MIN(index->row_count, first + SKIPPED_ROWS_MAX); row++) {
        struct cfi_function function;
        if (read_row(index, index->reader, row, CFI_EXTENT, &function) &&
            function.start > elf_address)
            return function.start;
    }
    return UINT64_MAX;
}

void cfi_index_scan(const cfi_index *index, uint64_t elf_address, uint64_t size, cfi_visitor visit,
                    void *context)
{
    if (index == NULL || size == 0)
        return;

    /* A reader of its own keeps a function's bytes safe from the lookups that `visit` makes. */
    g_autoptr(cfi_reader) reader = cfi_reader_new(index->dialect);
    struct cfi_function function;
    size_t row = count_rows_at_most(index, elf_address);
    if (last_function_holds(index, reader, row, elf_address, &function))
        visit(context, &function);

    uint64_t previous_start = elf_address, bytes_read = 0;
    while (row < index->row_count && bytes_read <= MIN(size, ELF_SECTION_MAX) + SCAN_EXCESS_MAX) {
        uint64_t start = start_of_row(index, row);
        if (start <= previous_start || start - elf_address >= size)
            return;
        previous_start = start;

        /* Of several functions with one start, a lookup finds the last. */
        do
            row++;
        while (row < index->row_count && start_of_row(index, row) == start);
        if (!last_function_holds(index, reader, row, start, &function))
            continue;
        bytes_read += cursor_left(&function.instructions);
        if (function.start == start)
            visit(context, &function);
    }
}
