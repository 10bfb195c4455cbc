#include "image/cfi_reader.h"

#include <dwarf.h>

/* Real CIEs are under 50 bytes, and nearly all FDEs are under 200. */
enum { CIE_SIZE_MAX = 1024, FDE_SIZE_MAX = 4 << 20 };

/* So much of an FDE is read at first. It is enough for all that precedes the instructions. */
enum { FDE_HEAD_SIZE = 128 };

/* Compilers use one CIE for functions that handle exceptions, and another for the rest. */
enum { CIES_KEPT = 4 };

/* What CIEs and FDEs have in common. */
struct entry {
    struct elf_section part; /* as much of the entry as was read */
    struct cursor body;      /* what follows its length and its identifier, in `part` */
    uint64_t size;           /* of all of it */
    bool is_cie;
    uint64_t cie_offset; /* of an FDE's CIE */
};

struct cie {
    bool is_valid;
    uint64_t elf_address;
    bool has_augmentation_data;
    struct cfi_function shared;
    uint8_t bytes[CIE_SIZE_MAX];
};

struct cfi_reader {
    enum cfi_dialect dialect;
    struct cie cies[CIES_KEPT];
    unsigned oldest_cie;
    uint8_t fde_head[FDE_HEAD_SIZE];
    uint8_t *long_fde; /* the whole of one that did not fit in `fde_head` */
    size_t long_fde_size;
};

cfi_reader *cfi_reader_new(enum cfi_dialect dialect)
{
    cfi_reader *reader = g_new0(cfi_reader, 1);
    reader->dialect = dialect;
    return reader;
}

void cfi_reader_free(cfi_reader *reader)
{
    if (reader != NULL)
        g_free(reader->long_fde);
    g_free(reader);
}

size_t cfi_reader_memory(const cfi_reader *reader)
{
    return sizeof *reader + reader->long_fde_size;
}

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

uint64_t cfi_entry_size(const struct elf_range *section, uint64_t offset)
{
    uint64_t length = elf_range_uint(section, offset, 4);
    uint64_t length_size = 4;
    if (length == UINT32_MAX) {
        length = elf_range_uint(section, offset + 4, 8);
        length_size = 12;
    }

    /* If a length was read then it lies inside the section, so the subtraction cannot wrap. */
    bool is_whole = length >= 4 && length <= section->size - offset - length_size;
    return is_whole ? length_size + length : 0;
}

/* Reads the entry at `offset`, or as much of it as fits in the `room` bytes of `buffer`. */
static bool read_entry(const cfi_reader *reader, const struct elf_range *section, uint64_t offset,
                       void *buffer, size_t room, struct entry *entry)
{
    entry->size = cfi_entry_size(section, offset);
    entry->part = (struct elf_section){
        .bytes = elf_range_read(section, offset, (size_t)MIN(entry->size, room), buffer),
        .elf_address = section->elf_address + offset,
        .word_size = section->word_size,
    };
    entry->body = entry->part.bytes;
    bool is_wide = cursor_u32(&entry->body) == UINT32_MAX;
    if (is_wide)
        cursor_u64(&entry->body);

    uint64_t id_offset = offset + cursor_offset(&entry->body);
    if (reader->dialect == CFI_EH_FRAME) {
        uint32_t distance = cursor_u32(&entry->body);
        entry->is_cie = distance == 0;
        entry->cie_offset = id_offset - distance;
    } else {
        entry->cie_offset = is_wide ? cursor_u64(&entry->body) : cursor_u32(&entry->body);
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

static bool read_cie(const cfi_reader *reader, const struct elf_range *section, uint64_t offset,
                     struct cie *cie)
{
    struct entry entry;
    if (!read_entry(reader, section, offset, cie->bytes, sizeof cie->bytes, &entry) ||
        !entry.is_cie || entry.size > sizeof cie->bytes)
        return false;

    struct cursor *body = &entry.body;
    uint8_t version = cursor_u8(body);
    const char *augmentation = cursor_string(body);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4 && (cursor_u8(body) != section->word_size || cursor_u8(body) != 0))
        return false;

    cie->shared = (struct cfi_function){.section = entry.part};
    cie->shared.code_alignment = cursor_uleb(body);
    cie->shared.data_alignment = cursor_sleb(body);
    cie->shared.return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    bool is_understood = read_augmentation(augmentation, body, cie);
    cie->shared.initial_instructions = *body;
    return is_understood && !body->failed;
}

static const struct cie *find_cie(cfi_reader *reader, const struct elf_range *section,
                                  uint64_t offset)
{
    uint64_t elf_address = section->elf_address + offset;
    for (unsigned i = 0; i < CIES_KEPT; i++) {
        if (reader->cies[i].is_valid && reader->cies[i].elf_address == elf_address)
            return &reader->cies[i];
    }

    struct cie *cie = &reader->cies[reader->oldest_cie];
    reader->oldest_cie = (reader->oldest_cie + 1) % CIES_KEPT;
    cie->elf_address = elf_address;
    cie->is_valid = read_cie(reader, section, offset, cie);
    return cie->is_valid ? cie : NULL;
}

static bool decode_fde(cfi_reader *reader, const struct elf_range *section, struct entry *entry,
                       struct cfi_function *function)
{
    const struct cie *cie = entry->is_cie ? NULL : find_cie(reader, section, entry->cie_offset);
    if (cie == NULL || entry->size > FDE_SIZE_MAX)
        return false;

    struct cursor *body = &entry->body;
    *function = cie->shared;
    function->section = entry->part;
    function->start = cfi_read_address(body, function->address_encoding, &entry->part);
    function->size = cfi_read_address(body, function->address_encoding & 0x0f, &entry->part);
    if (cie->has_augmentation_data)
        cursor_bytes(body, cursor_uleb(body));
    function->instructions = *body;

    /* Linkers leave the entries of discarded functions behind, at address 0 or with no size. */
    return !body->failed && function->start != 0 && function->size > 0 &&
           function->size <= MIN(UINT32_MAX, UINT64_MAX - function->start);
}

bool cfi_reader_read(cfi_reader *reader, const struct elf_range *section, uint64_t offset,
                     enum cfi_detail detail, struct cfi_function *function)
{
    struct entry entry;
    if (!read_entry(reader, section, offset, reader->fde_head, FDE_HEAD_SIZE, &entry) ||
        !decode_fde(reader, section, &entry, function))
        return false;
    if (detail == CFI_EXTENT || entry.size <= FDE_HEAD_SIZE)
        return true;

    reader->long_fde_size = (size_t)entry.size;
    reader->long_fde = g_realloc(reader->long_fde, reader->long_fde_size);
    return read_entry(reader, section, offset, reader->long_fde, reader->long_fde_size, &entry) &&
           decode_fde(reader, section, &entry, function);
}
