/* The variable parts of a dump's records, which are read only for code that was hit. */
#include "jit/dump.h"

#include "base/array.h"
#include "image/symtab.h"
#include "jit/v8_lines.h"

/* A record is read no further. */
#define RECORD_SIZE_MAX (2 * JIT_CODE_MAX)

struct fetch {
    const struct dump *dump;
    const struct jit_file_index *index;
    struct dump_buffers *buffers;
    struct jit_code *code;
    uint64_t first_address; /* where the code was before any move */
};

/* Reads the record at `offset`, or its first `size_max` bytes, and returns its variable part. */
static struct cursor read_record(const struct fetch *fetch, GByteArray *buffer, uint64_t offset,
                                 size_t size_max, struct dump_record *record)
{
    struct cursor bytes =
        jit_file_index_read(fetch->index, buffer, offset, sizeof(struct jitdump_record));
    size_t size = dump_decode(fetch->dump, &bytes).size;
    bytes = jit_file_index_read(fetch->index, buffer, offset, MIN(size, size_max));
    *record = dump_decode(fetch->dump, &bytes);
    return bytes;
}

static bool fetch_load(struct fetch *fetch, const struct jit_file_entry *entry, bool wants_bytes)
{
    wants_bytes = wants_bytes && entry->load.size <= JIT_CODE_MAX;
    struct dump_record record;
    struct cursor body =
        read_record(fetch, fetch->buffers->load, entry->record,
                    wants_bytes ? RECORD_SIZE_MAX : DUMP_FIXED_SIZE_MAX + SYMBOL_NAME_MAX, &record);
    bool is_whole = fetch->buffers->load->len == record.size;
    if (record.kind != DUMP_LOAD || record.code_size != entry->load.size ||
        dump_stamp(&record) != entry->stamp || cursor_left(&body) == 0)
        return false;
    fetch->first_address = record.address;

    char *name = (char *)fetch->buffers->load->data + cursor_offset(&body);
    if (!is_whole)
        fetch->buffers->load->data[fetch->buffers->load->len - 1] = '\0';
    if (strlen(cursor_string(&body)) > SYMBOL_NAME_MAX)
        name[SYMBOL_NAME_MAX] = '\0';
    fetch->code->name = name;

    /* OProfile pads after the code, and the writers of perf's format before it. */
    if (wants_bytes && is_whole && record.has_code && cursor_left(&body) >= record.code_size)
        fetch->code->bytes = fetch->dump->is_oprofile ? body.at : body.end - record.code_size;
    return !body.failed;
}

static void add_row(const struct fetch *fetch, uint64_t address, struct source_place place)
{
    struct jit_line row = {.offset = address - fetch->first_address, .place = place};
    g_array_append_val(fetch->buffers->rows, row);
}

static bool read_plain_rows(const struct fetch *fetch, struct cursor *body, uint64_t count)
{
    const struct dump *dump = fetch->dump;
    for (const char *file = ""; count-- > 0 && !body->failed;) {
        uint64_t address = cursor_uint(body, dump->is_oprofile ? dump->target.word_size : 8);
        uint32_t line = cursor_u32(body);
        cursor_bytes(body, dump->is_oprofile ? 0 : 4); /* the column */
        const char *given = cursor_string(body);
        file = g_str_equal(given, "\xFF") ? file : given;
        add_row(fetch, address, (struct source_place){.file = file, .line = line, .inlined = NULL});
    }
    return !body->failed;
}

static bool read_nested_rows(const struct fetch *fetch, struct cursor *body, uint64_t count)
{
    struct cursor rows = cursor_take(body, count * sizeof(struct jitdump_row));
    if (cursor_left(body) == 0 || body->end[-1] != '\0')
        return false;
    const char *strings = (const char *)body->at;

    while (count-- > 0) {
        uint64_t address = cursor_u64(&rows);
        uint32_t line = cursor_u32(&rows), file = cursor_u32(&rows), inlined = cursor_u32(&rows);
        cursor_u32(&rows);
        if (MAX(file, inlined) >= cursor_left(body))
            return false;
        add_row(fetch, address,
                (struct source_place){
                    .file = strings + file,
                    .line = line,
                    .inlined = strings[inlined] != '\0' ? strings + inlined : NULL,
                });
    }
    return true;
}

/* Rows may share one long string, and each user of a row would pay for its length. */
static bool has_short_strings(struct cursor strings)
{
    while (cursor_left(&strings) > 0) {
        size_t length = strnlen((const char *)strings.at, cursor_left(&strings));
        if (length > PATH_MAX)
            return false;
        cursor_bytes(&strings, length + 1);
    }
    return true;
}

static bool fit_in_a_record(const GArray *rows)
{
    size_t size = 0;
    ARRAY_FOR_EACH (struct jit_line, row, rows) {
        size += strlen(row->place.file) + strlen(row->place.inlined ?: "");
        if (size > RECORD_SIZE_MAX)
            return false;
    }
    return true;
}

static void fetch_lines(const struct fetch *fetch, uint64_t offset)
{
    struct dump_record record;
    struct cursor body =
        read_record(fetch, fetch->buffers->lines, offset, RECORD_SIZE_MAX, &record);
    if (record.line_count > JIT_LINES_MAX || !has_short_strings(body))
        return;

    GArray *rows = g_array_set_size(fetch->buffers->rows, 0);
    bool is_sound;
    if (record.kind == DUMP_NESTED_LINES)
        is_sound = read_nested_rows(fetch, &body, record.line_count);
    else if (fetch->dump->writer == JITDUMP_BY_V8)
        is_sound = v8_read_lines(body, record.line_count, fetch->code->name, fetch->first_address,
                                 rows, fetch->buffers->script);
    else
        is_sound = read_plain_rows(fetch, &body, record.line_count);
    if (!is_sound || !fit_in_a_record(rows))
        return;
    jit_lines_normalize(rows, fetch->code->size);
    fetch->code->lines = (const struct jit_line *)(void *)rows->data;
    fetch->code->line_count = rows->len;
}

/* The data is written as if it followed the code. Its .eh_frame_hdr comes first by the document,
 * and last from V8 and CPython. That starts with a version of 1, as no aligned length does. */
static void fetch_eh_frame(const struct fetch *fetch, uint64_t offset)
{
    struct dump_record record;
    struct cursor body =
        read_record(fetch, fetch->buffers->unwinding, offset, RECORD_SIZE_MAX, &record);
    if (record.unwinding_size <= record.unwinding_header_size ||
        record.unwinding_size > cursor_left(&body))
        return;

    uint64_t skipped = *body.at == 1 ? record.unwinding_header_size : 0;
    struct jit_code *code = fetch->code;
    code->eh_frame = (struct elf_section){
        .bytes =
            cursor_over(body.at + skipped, record.unwinding_size - record.unwinding_header_size),
        .elf_address = code->runtime_address + ((code->size + 7) & ~UINT64_C(7)) + skipped,
        .word_size = fetch->dump->target.word_size,
    };
    code->eh_frame.bytes.big_endian = body.big_endian;
}

bool dump_fetch(const struct dump *dump, const struct jit_file_index *index,
                const struct jit_file_entry *entry, unsigned parts, struct dump_buffers *buffers,
                struct jit_code *code)
{
    struct fetch fetch = {
        .dump = dump, .index = index, .buffers = buffers, .code = code, .first_address = 0};
    if (!fetch_load(&fetch, entry, (parts & JIT_BYTES) != 0))
        return false;
    if ((parts & JIT_LINES) != 0 && entry->lines != 0)
        fetch_lines(&fetch, entry->lines);
    if ((parts & JIT_EH_FRAME) != 0 && entry->unwinding != 0)
        fetch_eh_frame(&fetch, entry->unwinding);
    return true;
}
