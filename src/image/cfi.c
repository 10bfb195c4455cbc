#include "image/cfi.h"

#include <dwarf.h>

/* Real CIEs are under 50 bytes. One is decoded again for each function, so its size is bounded. */
enum { CIE_SIZE_MAX = 1024 };

struct indexed_function {
    uint64_t start;
    uint32_t size;
    uint32_t entry_offset;
};

struct cfi_index {
    struct elf_section section;
    enum cfi_dialect dialect;
    GArray *functions; /* by start */
};

/* What CIEs and FDEs have in common. */
struct entry {
    struct cursor body;
    bool is_cie;
    uint64_t cie_offset; /* of an FDE's CIE */
};

/* The most recently decoded CIE, which the next FDE nearly always shares. */
struct cie {
    bool is_valid;
    uint64_t offset;
    bool has_augmentation_data;
    struct cfi_function shared;
};

uint64_t cfi_read_address(struct cursor *cursor, uint8_t encoding,
                          const struct elf_section *section)
{
    uint64_t here = section->elf_address + cursor_offset(cursor), value = 0;
    bool is_signed = (encoding & DW_EH_PE_signed) != 0;
    unsigned form = encoding & 0x07;

    if (form == DW_EH_PE_uleb128) {
        value = is_signed ? (uint64_t)cursor_sleb(cursor) : cursor_uleb(cursor);
    } else if (form <= DW_EH_PE_udata8) {
        unsigned size = form == DW_EH_PE_absptr ? section->word_size : 1U << (form - 1);
        value = is_signed ? (uint64_t)cursor_int(cursor, size) : cursor_uint(cursor, size);
    } else {
        cursor_fail(cursor);
    }

    if ((encoding & 0xf0) == DW_EH_PE_pcrel)
        value += here;
    else if ((encoding & 0xf0) != 0)
        cursor_fail(cursor);
    return section->word_size == 4 ? (uint32_t)value : value;
}

/* Steps over one entry. False at the end of the section, or at its terminator. */
static bool read_entry(struct cursor *cursor, enum cfi_dialect dialect, struct entry *entry)
{
    uint64_t length = cursor_u32(cursor);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(cursor);

    entry->body = cursor_take(cursor, length);
    uint64_t id_offset = cursor_offset(&entry->body);
    if (dialect == CFI_EH_FRAME) {
        uint32_t distance = cursor_u32(&entry->body);
        entry->is_cie = distance == 0;
        entry->cie_offset = id_offset - distance;
    } else {
        entry->cie_offset = cursor_uint(&entry->body, is_wide ? 8 : 4);
        entry->is_cie = entry->cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
    }
    return !entry->body.failed;
}

static bool read_augmentation(const char *letters, struct cursor *body, struct cie *cie)
{
    cie->has_augmentation_data = *letters == 'z';
    struct cursor data = cursor_take(body, cie->has_augmentation_data ? cursor_uleb(body) : 0);

    for (letters += cie->has_augmentation_data; *letters != '\0'; letters++) {
        switch (*letters) {
        case 'R':
            cie->shared.address_encoding = cursor_u8(&data);
            break;
        case 'S':
            cie->shared.is_signal_frame = true;
            break;
        case 'B': /* arm64's second signing key, and its tagged stacks */
        case 'G':
            break;
        case 'L': /* the encoding of exception tables */
            cursor_u8(&data);
            break;
        case 'P': /* the personality routine */
            cfi_read_address(&data, cursor_u8(&data) & 0x0f, &cie->shared.section);
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_cie(const cfi_index *index, uint64_t offset, struct cie *cie)
{
    if (cie->is_valid && cie->offset == offset)
        return true;
    *cie = (struct cie){.offset = offset, .shared.section = index->section};

    struct cursor cursor = index->section.bytes;
    struct entry entry;
    cursor_seek(&cursor, offset);
    if (!read_entry(&cursor, index->dialect, &entry) || !entry.is_cie ||
        cursor_left(&entry.body) > CIE_SIZE_MAX)
        return false;

    struct cursor *body = &entry.body;
    uint8_t version = cursor_u8(body);
    const char *augmentation = cursor_string(body);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4 && (cursor_u8(body) != index->section.word_size || cursor_u8(body) != 0))
        return false;

    cie->shared.code_alignment = cursor_uleb(body);
    cie->shared.data_alignment = cursor_sleb(body);
    cie->shared.return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    cie->is_valid = read_augmentation(augmentation, body, cie) && !body->failed;
    cie->shared.initial_instructions = *body;
    return cie->is_valid;
}

static bool read_function(const cfi_index *index, struct entry *entry, struct cie *cie,
                          struct cfi_function *function)
{
    if (entry->is_cie || !read_cie(index, entry->cie_offset, cie))
        return false;

    struct cursor *body = &entry->body;
    *function = cie->shared;
    function->start = cfi_read_address(body, function->address_encoding, &index->section);
    function->size = cfi_read_address(body, function->address_encoding & 0x0f, &index->section);
    if (cie->has_augmentation_data)
        cursor_bytes(body, cursor_uleb(body));
    function->instructions = *body;

    /* Linkers leave the entries of discarded functions behind, at address 0 or with no size. */
    return !body->failed && function->start != 0 && function->size > 0 &&
           function->size <= MIN(UINT32_MAX, UINT64_MAX - function->start);
}

cfi_index *cfi_index_new(const struct elf_section *section, enum cfi_dialect dialect)
{
    cfi_index *index = g_new(cfi_index, 1);
    *index = (cfi_index){*section, dialect, ARRAY_NEW(struct indexed_function)};

    struct cursor cursor = section->bytes;
    struct cie cie = {0};
    struct entry entry;
    for (size_t offset = 0; read_entry(&cursor, dialect, &entry); offset = cursor_offset(&cursor)) {
        struct cfi_function function;
        if (!read_function(index, &entry, &cie, &function))
            continue;
        struct indexed_function found = {function.start, (uint32_t)function.size, (uint32_t)offset};
        g_array_append_val(index->functions, found);
    }

    array_sort_by_first_word(index->functions);
    return index;
}

/* Finds .eh_frame as the C++ runtime does, through the program headers. */
static bool find_loaded_eh_frame(elf_file *file, struct elf_section *section)
{
    GElf_Phdr header;
    struct elf_section table;
    if (!elf_file_program_header(file, PT_GNU_EH_FRAME, &header) ||
        !elf_file_loaded_bytes(file, header.p_vaddr, &table))
        return false;

    struct cursor cursor = table.bytes;
    uint8_t version = cursor_u8(&cursor);
    uint8_t encoding = cursor_u8(&cursor);
    cursor_bytes(&cursor, 2); /* the encodings of the search table */
    uint64_t elf_address = cfi_read_address(&cursor, encoding, &table);
    return version == 1 && !cursor.failed && elf_file_loaded_bytes(file, elf_address, section);
}

cfi_index *cfi_index_from_file(elf_file *file, enum cfi_dialect dialect)
{
    struct elf_section section;
    bool found = dialect == CFI_DEBUG_FRAME ? elf_file_section(file, ".debug_frame", &section)
                                            : elf_file_section(file, ".eh_frame", &section) ||
                                                  find_loaded_eh_frame(file, &section);
    return found ? cfi_index_new(&section, dialect) : NULL;
}

void cfi_index_free(cfi_index *index)
{
    if (index == NULL)
        return;
    g_array_unref(index->functions);
    g_free(index);
}

bool cfi_index_lookup(const cfi_index *index, uint64_t elf_address, struct cfi_function *function)
{
    if (index == NULL)
        return false;
    size_t count = ARRAY_COUNT_AT_MOST(index->functions, struct indexed_function, elf_address);
    if (count == 0)
        return false;
    const struct indexed_function *found =
        &g_array_index(index->functions, struct indexed_function, count - 1);
    if (elf_address - found->start >= found->size)
        return false;

    struct cursor cursor = index->section.bytes;
    struct cie cie = {0};
    struct entry entry;
    cursor_seek(&cursor, found->entry_offset);
    return read_entry(&cursor, index->dialect, &entry) &&
           read_function(index, &entry, &cie, function);
}

uint64_t cfi_index_next_start(const cfi_index *index, uint64_t elf_address)
{
    if (index == NULL)
        return UINT64_MAX;
    size_t next = ARRAY_COUNT_AT_MOST(index->functions, struct indexed_function, elf_address);
    if (next == index->functions->len)
        return UINT64_MAX;
    return g_array_index(index->functions, struct indexed_function, next).start;
}

void cfi_index_scan(const cfi_index *index, uint64_t elf_address, uint64_t size, cfi_visitor visit,
                    void *context)
{
    for (uint64_t at = elf_address; at != UINT64_MAX && at - elf_address < size;
         at = cfi_index_next_start(index, at)) {
        struct cfi_function function;
        if (cfi_index_lookup(index, at, &function))
            visit(context, &function);
    }
}
