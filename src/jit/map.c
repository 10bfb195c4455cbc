#include "jit/map.h"

#include "base/error.h"
#include "image/symtab.h"

enum { USUAL_LINE_SIZE = 512, LINE_SIZE_MAX = 1 << 20 };

static bool skip(struct cursor *line, const char *prefix)
{
    size_t length = strlen(prefix);
    return length <= cursor_left(line) && memcmp(line->at, prefix, length) == 0 &&
           cursor_bytes(line, length) != NULL;
}

static bool skip_blanks(struct cursor *line)
{
    const uint8_t *before = line->at;
    while (line->at < line->end && (*line->at == ' ' || *line->at == '\t'))
        line->at++;
    return line->at > before;
}

static bool read_number(struct cursor *line, uint64_t *number)
{
    if (!skip(line, "0x"))
        skip(line, "0X");
    const uint8_t *first = line->at;
    for (*number = 0; line->at < line->end && g_ascii_isxdigit(*line->at) && *number >> 60 == 0;)
        *number = *number << 4 | (unsigned)g_ascii_xdigit_value((char)*line->at++);
    return line->at > first && skip_blanks(line);
}

/* Leaves `line` over the name. */
static bool parse_line(struct cursor *line, struct jit_load *load)
{
    while (line->at < line->end && g_ascii_isspace(line->end[-1]))
        line->end--;
    skip(line, "\xEF\xBB\xBF");
    skip_blanks(line);
    return read_number(line, &load->runtime_address) && read_number(line, &load->size) &&
           jit_file_index_accepts(load->runtime_address, load->size) &&
           memchr(line->at, '\0', cursor_left(line)) == NULL;
}

/* Cuts `text` after its first newline, if it has one. */
static bool cut_line(struct cursor *text)
{
    const uint8_t *newline = memchr(text->at, '\n', cursor_left(text));
    if (newline != NULL)
        text->end = newline + 1;
    return newline != NULL;
}

static bool is_vacant(const struct jit_file_index *index, struct jit_load load)
{
    struct timeline_range next;
    return !timeline_next(index->holders, load.runtime_address, &next) ||
           next.start >= load.runtime_address + load.size;
}

bool map_scan(struct jit_file_index *index, bool is_last, GError **error)
{
    while (index->offset < index->file_size) {
        if (index->offset > JIT_MAP_MAX)
            return fail(error, ERROR_MALFORMED, "%s has over %u bytes, and the rest are ignored",
                        index->origin, JIT_MAP_MAX);

        uint64_t left = index->file_size - index->offset;
        struct cursor line;
        bool is_whole = false;
        for (size_t size = USUAL_LINE_SIZE; !is_whole; size *= 2) {
            if (size > LINE_SIZE_MAX)
                return fail(error, ERROR_MALFORMED,
                            "%s has a line of over %d bytes at byte %" G_GUINT64_FORMAT
                            ", and the rest is ignored",
                            index->origin, LINE_SIZE_MAX, index->offset);
            line = jit_file_index_scan(index, index->offset, MIN(size, left));
            is_whole = cut_line(&line);
            if (line.failed || size >= left)
                break;
        }
        if (line.failed || (!is_whole && !is_last))
            break;

        struct jit_file_entry entry = {.record = index->offset};
        if (!jit_file_index_advance(index, cursor_left(&line), error))
            return false;
        if (parse_line(&line, &entry.load) && (is_whole || is_vacant(index, entry.load)) &&
            !jit_file_index_add(index, entry, error))
            return false;
    }
    return true;
}

const char *map_fetch_name(const struct jit_file_index *index, const struct jit_file_entry *entry,
                           GByteArray *buffer)
{
    if (entry->record >= index->offset)
        return NULL;
    uint64_t left = index->offset - entry->record;
    struct cursor line =
        jit_file_index_read(index, buffer, entry->record, MIN(left, USUAL_LINE_SIZE));
    if (!cut_line(&line)) {
        line = jit_file_index_read(index, buffer, entry->record, MIN(left, SYMBOL_NAME_MAX));
        cut_line(&line);
    }

    struct jit_load load;
    if (!parse_line(&line, &load) || load.runtime_address != entry->load.runtime_address ||
        load.size != entry->load.size)
        return NULL;
    size_t start = cursor_offset(&line);
    g_byte_array_set_size(buffer, (unsigned)(start + cursor_left(&line)));
    return (char *)g_byte_array_append(buffer, (const uint8_t *)"", 1)->data + start;
}
