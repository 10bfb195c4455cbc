#include "image/line_header.h"

#include "base/array.h"

#include <dwarf.h>

struct header_reader {
    struct cursor bytes;
    unsigned offset_size;
    const struct line_sections *sections;
    line_header *header;
};

/* The value of one field of a directory or a file. Its form decides which member is set. */
struct field_value {
    const char *text;
    uint64_t number;
    const uint8_t *md5;
};

static const char *read_text_in(struct header_reader *reader, struct cursor section)
{
    cursor_seek(&section, cursor_uint(&reader->bytes, reader->offset_size));
    const char *text = cursor_string(&section);
    return section.failed ? NULL : text;
}

static struct field_value read_field(struct header_reader *reader, uint64_t form)
{
    struct cursor *bytes = &reader->bytes;
    const struct line_sections *sections = reader->sections;
    struct field_value value = {0};
    /* clang-format off */
    switch (form) {
    case DW_FORM_string:       value.text = cursor_string(bytes); break;
    case DW_FORM_line_strp:    value.text = read_text_in(reader, sections->line_strings); break;
    case DW_FORM_strp:         value.text = read_text_in(reader, sections->strings); break;
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt: value.text = read_text_in(reader, sections->common_strings); break;
    case DW_FORM_udata:        value.number = cursor_uleb(bytes); break;
    case DW_FORM_data1:        value.number = cursor_u8(bytes); break;
    case DW_FORM_data2:        value.number = cursor_u16(bytes); break;
    case DW_FORM_data4:        value.number = cursor_u32(bytes); break;
    case DW_FORM_data8:        value.number = cursor_u64(bytes); break;
    case DW_FORM_data16:       value.md5 = cursor_bytes(bytes, MD5_SIZE); break;
    case DW_FORM_block:        cursor_bytes(bytes, cursor_uleb(bytes)); break;
    default:                   cursor_fail(bytes);
    }
    /* clang-format on */
    return value;
}

/* If there is no such directory, `bytes` fails. */
static const char *directory_numbered(const line_header *header, uint64_t number,
                                      struct cursor *bytes)
{
    if (number < header->directories->len)
        return header->directories->pdata[number];
    cursor_fail(bytes);
    return NULL;
}

/* An assembler that has sums for some files writes zeros for the others. */
static bool is_sum(const uint8_t *md5)
{
    return md5 != NULL && memcmp(md5, (uint8_t[MD5_SIZE]){0}, MD5_SIZE) != 0;
}

/* `formats` has the content and the form of each field. */
static struct line_file read_entry(struct header_reader *reader, struct cursor formats,
                                   unsigned field_count)
{
    struct line_file entry = {0};
    for (unsigned i = 0; i < field_count; i++) {
        uint64_t content = cursor_uleb(&formats);
        struct field_value value = read_field(reader, cursor_uleb(&formats));
        if (content == DW_LNCT_path)
            entry.name = value.text;
        else if (content == DW_LNCT_directory_index)
            entry.directory = directory_numbered(reader->header, value.number, &reader->bytes);
        else if (content == DW_LNCT_MD5 && is_sum(value.md5))
            entry.md5 = value.md5;
    }
    if (entry.name == NULL)
        cursor_fail(&reader->bytes);
    return entry;
}

/* Appends the entries of a table of directories or of files, in the form of version 5. */
static void read_table(struct header_reader *reader, GArray *entries)
{
    unsigned field_count = cursor_u8(&reader->bytes);
    struct cursor formats = reader->bytes;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb(&reader->bytes);

    uint64_t count = cursor_uleb(&reader->bytes);
    for (uint64_t i = 0; i < count && !reader->bytes.failed; i++) {
        struct line_file entry = read_entry(reader, formats, field_count);
        g_array_append_val(entries, entry);
    }
}

static void read_files(struct header_reader *reader)
{
    g_autoptr(GArray) directories = ARRAY_NEW(struct line_file);
    read_table(reader, directories);
    ARRAY_FOR_EACH (struct line_file, directory, directories)
        g_ptr_array_add(reader->header->directories, (char *)directory->name);
    read_table(reader, reader->header->files);
}

void line_header_add_file(line_header *header, struct cursor *entry)
{
    struct line_file file = {.name = cursor_string(entry)};
    file.directory = directory_numbered(header, cursor_uleb(entry), entry);
    cursor_uleb(entry); /* its time */
    cursor_uleb(entry); /* its size */
    g_array_append_val(header->files, file);
}

/* Before version 5, directory 0 is the unit's, and there is no file 0. */
static void read_old_files(struct header_reader *reader, const char *unit_directory)
{
    struct cursor *bytes = &reader->bytes;
    g_ptr_array_add(reader->header->directories, (char *)unit_directory);
    for (const char *name; *(name = cursor_string(bytes)) != '\0';)
        g_ptr_array_add(reader->header->directories, (char *)name);

    struct line_file no_file = {.name = "???"};
    g_array_append_val(reader->header->files, no_file);
    while (cursor_left(bytes) > 0 && *bytes->at != '\0')
        line_header_add_file(reader->header, bytes);
}

/* Returns the program at `offset`, without the length that it begins with. */
static struct cursor take_program(struct cursor programs, uint64_t offset, unsigned *offset_size)
{
    cursor_seek(&programs, offset);
    uint64_t length = cursor_u32(&programs);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = cursor_u64(&programs);
    return cursor_take(&programs, length);
}

bool line_header_read(line_header *header, const struct line_sections *sections, uint64_t offset,
                      const char *unit_directory)
{
    struct header_reader reader = {.sections = sections, .header = header};
    struct cursor program = take_program(sections->programs, offset, &reader.offset_size);
    uint16_t version = cursor_u16(&program);
    if (version >= 5)
        cursor_bytes(&program, 2); /* the sizes of an address and of a segment selector */
    reader.bytes = cursor_take(&program, cursor_uint(&program, reader.offset_size));
    *header = (line_header){
        .files = ARRAY_NEW(struct line_file),
        .directories = g_ptr_array_new(),
        .opcodes = program,
    };

    struct cursor *bytes = &reader.bytes;
    header->instruction_size = cursor_u8(bytes);
    if (version >= 4)
        cursor_u8(bytes); /* the operations in an instruction: more than 1 only on Itanium */
    cursor_u8(bytes);     /* whether a row starts a statement by default */
    header->line_base = (int8_t)cursor_int(bytes, 1);
    header->line_range = cursor_u8(bytes);
    header->opcode_base = cursor_u8(bytes);
    if (version < 2 || version > 5 || header->line_range == 0 || header->opcode_base == 0)
        return false;
    header->operand_counts = cursor_bytes(bytes, header->opcode_base - 1U);

    if (version >= 5)
        read_files(&reader);
    else
        read_old_files(&reader, unit_directory);
    return !bytes->failed;
}

void line_header_clear(line_header *header)
{
    g_clear_pointer(&header->files, g_array_unref);
    g_clear_pointer(&header->directories, g_ptr_array_unref);
}

uint64_t line_header_next(const struct line_sections *sections, uint64_t offset)
{
    unsigned offset_size;
    struct cursor program = take_program(sections->programs, offset, &offset_size);
    if (program.failed || program.end == sections->programs.end)
        return 0;
    return (uint64_t)(program.end - program.start);
}
