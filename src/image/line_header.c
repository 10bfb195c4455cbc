#include "image/line_header.h"

#include <dwarf.h>

/* Returns false for a form that no table of files is known to use. */
static bool skip_form(struct cursor *header, uint64_t form, unsigned offset_size)
{
    /* clang-format off */
    switch (form) {
    case DW_FORM_string:    cursor_string(header); break;
    case DW_FORM_strp:
    case DW_FORM_line_strp: cursor_bytes(header, offset_size); break;
    case DW_FORM_udata:     cursor_uleb(header); break;
    case DW_FORM_data1:     cursor_bytes(header, 1); break;
    case DW_FORM_data2:     cursor_bytes(header, 2); break;
    case DW_FORM_data4:     cursor_bytes(header, 4); break;
    case DW_FORM_data8:     cursor_bytes(header, 8); break;
    case DW_FORM_data16:    cursor_bytes(header, MD5_SIZE); break;
    default:                cursor_fail(header);
    }
    /* clang-format on */
    return !header->failed;
}

/* Steps over a table of directories or files, unless entry number `index` has a sum. */
static const uint8_t *find_sum(struct cursor *header, unsigned offset_size, uint64_t index)
{
    unsigned field_count = cursor_u8(header);
    struct cursor fields = *header;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb(header);

    for (uint64_t i = 0, count = cursor_uleb(header); i < count && field_count > 0; i++) {
        struct cursor field = fields;
        for (unsigned j = 0; j < field_count; j++) {
            uint64_t content = cursor_uleb(&field), form = cursor_uleb(&field);
            if (i == index && content == DW_LNCT_MD5 && form == DW_FORM_data16)
                return cursor_bytes(header, MD5_SIZE);
            if (!skip_form(header, form, offset_size))
                return NULL;
        }
    }
    return NULL;
}

const uint8_t *line_header_md5(struct cursor program, uint64_t index)
{
    enum { SIZES = 2, STATE_MACHINE = 5 };
    unsigned offset_size = cursor_u32(&program) == UINT32_MAX ? 8 : 4;
    cursor_bytes(&program, offset_size == 8 ? 8 : 0);
    if (cursor_u16(&program) != 5)
        return NULL;
    cursor_bytes(&program, SIZES + offset_size + STATE_MACHINE);
    cursor_bytes(&program, cursor_u8(&program) - 1U); /* the opcodes' lengths */

    find_sum(&program, offset_size, UINT64_MAX);
    const uint8_t *sum = find_sum(&program, offset_size, index);

    /* An assembler that has sums for some files writes zeros for the others. */
    return sum != NULL && memcmp(sum, (uint8_t[MD5_SIZE]){0}, MD5_SIZE) != 0 ? sum : NULL;
}
