#include "jit/dwarf_writer.h"

#include <dwarf.h>

enum { ENTRY_UNIT = 1, ENTRY_FUNCTION, ENTRY_CALL };

/* An inlined call whose end has not been reached. */
struct open_call {
    const struct jit_line *callee; /* the next row is where it was called */
    uint64_t start;
    size_t size_field;
};

struct writer {
    struct output *info, *line, *strings;
    GHashTable *string_offsets;
    GHashTable *file_numbers; /* in the unit at hand */
    struct open_call calls[JIT_INLINING_MAX];
    size_t depth;
};

static void write_abbreviations(struct output *out)
{
    /* clang-format off */
    static const uint8_t table[] = {
        ENTRY_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
        DW_AT_name, DW_FORM_strp, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8,
        DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_language, DW_FORM_data1, 0, 0,

        ENTRY_FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes,
        DW_AT_name, DW_FORM_strp, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8,
        DW_AT_external, DW_FORM_flag_present, 0, 0,

        ENTRY_CALL, DW_TAG_inlined_subroutine, DW_CHILDREN_yes,
        DW_AT_name, DW_FORM_strp, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8,
        DW_AT_call_file, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata, 0, 0,
        0,
    };
    /* clang-format on */
    output_bytes(out, table, sizeof table);
}

/* An empty name would end the table of files. */
static const char *file_of(const struct jit_line *row)
{
    return row->place.file[0] != '\0' ? row->place.file : "???";
}

static size_t file_number(const struct writer *w, const struct jit_line *row)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(w->file_numbers, file_of(row)));
}

/* Fills in a length of 4 bytes that counts all that follows it. */
static void close_length(struct output *out, size_t field)
{
    output_patch(out, field, output_size(out) - field - 4, 4);
}

static void write_line_header(struct writer *w, const struct jit_code *code)
{
    /* The size of an instruction and of an operation, is_stmt, line_base and line_range; then how
     * many standard opcodes there are and the operands of each; then no directories. */
    static const uint8_t fixed[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0};
    output_uint(w->line, 4, 2);
    size_t length_field = output_reserve(w->line, 4);
    output_bytes(w->line, fixed, sizeof fixed);

    g_hash_table_remove_all(w->file_numbers);
    for (const struct jit_line *row = code->lines; row < code->lines + code->line_count; row++) {
        if (file_number(w, row) != 0)
            continue;
        size_t number = g_hash_table_size(w->file_numbers) + 1;
        g_hash_table_insert(w->file_numbers, (char *)file_of(row), GSIZE_TO_POINTER(number));
        output_string(w->line, file_of(row));
        output_reserve(w->line, 3); /* its directory, time and size */
    }
    output_reserve(w->line, 1);
    close_length(w->line, length_field);
}

static void write_operation(struct output *out, uint8_t opcode, uint64_t operand)
{
    output_uint(out, opcode, 1);
    output_uleb(out, operand);
}

static void write_lines(struct writer *w, const struct jit_code *code)
{
    struct output *out = w->line;
    size_t length_field = output_reserve(out, 4);
    write_line_header(w, code);
    write_operation(out, 0, 1 + out->target.word_size);
    output_uint(out, DW_LNE_set_address, 1);
    output_word(out, code->runtime_address);

    struct jit_line last = {.place.line = 1};
    for (const struct jit_line *row = code->lines; row < code->lines + code->line_count; row++) {
        if (row > code->lines && row->offset == last.offset)
            continue;
        write_operation(out, DW_LNS_advance_pc, row->offset - last.offset);
        write_operation(out, DW_LNS_set_file, file_number(w, row));
        output_uint(out, DW_LNS_advance_line, 1);
        output_sleb(out, (int64_t)row->place.line - last.place.line);
        output_uint(out, DW_LNS_copy, 1);
        last = *row;
    }

    write_operation(out, DW_LNS_advance_pc, code->size - last.offset);
    write_operation(out, 0, 1);
    output_uint(out, DW_LNE_end_sequence, 1);
    close_length(out, length_field);
}

/* Writes what all kinds of entry start with, and returns where its size is. */
static size_t write_entry(struct writer *w, uint8_t kind, const char *name, uint64_t address,
                          uint64_t size)
{
    void *offset;
    if (!g_hash_table_lookup_extended(w->string_offsets, name, NULL, &offset)) {
        offset = GSIZE_TO_POINTER(output_string(w->strings, name));
        g_hash_table_insert(w->string_offsets, (char *)name, offset);
    }
    output_uint(w->info, kind, 1);
    output_uint(w->info, GPOINTER_TO_SIZE(offset), 4);
    output_word(w->info, address);
    output_uint(w->info, size, 8);
    return output_size(w->info) - 8;
}

static void close_calls(struct writer *w, size_t depth, uint64_t offset)
{
    while (w->depth > depth) {
        const struct open_call *call = &w->calls[--w->depth];
        output_patch(w->info, call->size_field, offset - call->start, 8);
        output_reserve(w->info, 1);
    }
}

static bool is_same_call(const struct jit_line *a, const struct jit_line *b)
{
    return a[1].place.line == b[1].place.line && g_str_equal(a[1].place.file, b[1].place.file) &&
           g_strcmp0(a->place.inlined, b->place.inlined) == 0;
}

/* A call gets an entry for each unbroken run of its code. */
static void write_calls(struct writer *w, const struct jit_code *code)
{
    const struct jit_line *end = code->lines + code->line_count;
    for (const struct jit_line *first = code->lines; first < end;) {
        const struct jit_line *outermost = first;
        while (outermost + 1 < end && outermost[1].offset == first->offset)
            outermost++;

        size_t depth = MIN(outermost - first, JIT_INLINING_MAX), same = 0;
        while (same < MIN(depth, w->depth) &&
               is_same_call(w->calls[same].callee, outermost - 1 - same))
            same++;
        close_calls(w, same, first->offset);

        while (w->depth < depth) {
            const struct jit_line *callee = outermost - 1 - w->depth;
            size_t size_field = write_entry(w, ENTRY_CALL, callee->place.inlined ?: "",
                                            code->runtime_address + first->offset, 0);
            output_uleb(w->info, file_number(w, callee + 1));
            output_uleb(w->info, callee[1].place.line);
            w->calls[w->depth++] = (struct open_call){
                .callee = callee, .start = first->offset, .size_field = size_field};
        }
        first = outermost + 1;
    }
    close_calls(w, 0, code->size);
}

static void write_unit(struct writer *w, const struct jit_code *code)
{
    size_t lines_offset = output_size(w->line);
    write_lines(w, code);

    size_t length_field = output_reserve(w->info, 4);
    output_uint(w->info, 4, 2);
    output_uint(w->info, 0, 4); /* where the abbreviations are */
    output_uint(w->info, w->info->target.word_size, 1);

    write_entry(w, ENTRY_UNIT, file_of(&code->lines[code->line_count - 1]), code->runtime_address,
                code->size);
    output_uint(w->info, lines_offset, 4);
    output_uint(w->info, DW_LANG_C99, 1); /* or binutils takes the names for incomplete */
    write_entry(w, ENTRY_FUNCTION, code->name, code->runtime_address, code->size);
    write_calls(w, code);
    output_reserve(w->info, 2); /* ends the children of the function, and of the unit */
    close_length(w->info, length_field);
}

void dwarf_write(struct output parts[DWARF_PARTS], const struct jit_code *functions, size_t count)
{
    g_autoptr(GHashTable) string_offsets = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) file_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    struct writer writer = {.info = &parts[DWARF_INFO],
                            .line = &parts[DWARF_LINE],
                            .strings = &parts[DWARF_STR],
                            .string_offsets = string_offsets,
                            .file_numbers = file_numbers};

    for (size_t i = 0; i < count; i++) {
        if (functions[i].line_count > 0)
            write_unit(&writer, &functions[i]);
    }
    if (output_size(writer.info) > 0)
        write_abbreviations(&parts[DWARF_ABBREV]);
}
