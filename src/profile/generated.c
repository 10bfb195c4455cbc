#include "profile/generated.h"

#include "base/idmap.h"

enum { INLINING_MAX = 256 };

struct piece {
    uint64_t file_offset, runtime_address;
    GBytes *bytes;
};

struct line {
    uint64_t file_offset;
    uint32_t depth;
    struct source_place place;
};

struct generated_code {
    GArray *pieces, *lines;
    idmap seen; /* offset, and 0 for a piece or 1 + the depth of a line */
};

static void clear_piece(void *data)
{
    g_bytes_unref(((struct piece *)data)->bytes);
}

generated_code *generated_code_new(void)
{
    generated_code *code = g_new(generated_code, 1);
    *code = (generated_code){
        .pieces = ARRAY_NEW(struct piece), .lines = ARRAY_NEW(struct line), .seen = {0}};
    g_array_set_clear_func(code->pieces, clear_piece);
    return code;
}

void generated_code_free(generated_code *code)
{
    if (code == NULL)
        return;
    g_array_unref(code->pieces);
    g_array_unref(code->lines);
    idmap_clear(&code->seen);
    g_free(code);
}

void generated_code_add_bytes(generated_code *code, const struct session_code *record)
{
    if (record->bytes.size == 0 || !idmap_add(&code->seen, record->file_offset, 0))
        return;
    struct piece piece = {
        .file_offset = record->file_offset,
        .runtime_address = record->runtime_address,
        .bytes = g_bytes_new(record->bytes.data, record->bytes.size),
    };
    g_array_append_val(code->pieces, piece);
}

void generated_code_add_line(generated_code *code, const struct session_line *line)
{
    struct line row = {
        .file_offset = line->file_offset,
        .depth = (uint32_t)line->depth,
        .place =
            {
                .file = line->file,
                .line = (uint32_t)line->line,
                .inlined = *line->inlined ? line->inlined : NULL,
            },
    };
    if (line->depth < INLINING_MAX && idmap_add(&code->seen, row.file_offset, row.depth + 1))
        g_array_append_val(code->lines, row);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(a->file_offset, b->file_offset) ?: COMPARE(a->depth, b->depth);
}

void generated_code_seal(generated_code *code)
{
    if (code == NULL)
        return;
    array_sort_by_first_word(code->pieces);
    g_array_sort(code->lines, compare_lines);
    idmap_clear(&code->seen);
}

static const struct piece *piece_at(const generated_code *code, uint64_t file_offset)
{
    size_t count = code != NULL ? ARRAY_COUNT_AT_MOST(code->pieces, struct piece, file_offset) : 0;
    const struct piece *last =
        count > 0 ? &g_array_index(code->pieces, struct piece, count - 1) : NULL;
    return last != NULL && last->file_offset == file_offset ? last : NULL;
}

bool generated_code_address(const generated_code *code, uint64_t file_offset,
                            uint64_t *runtime_address)
{
    const struct piece *piece = piece_at(code, file_offset);
    if (piece != NULL)
        *runtime_address = piece->runtime_address;
    return piece != NULL;
}

GBytes *generated_code_bytes(const generated_code *code, uint64_t file_offset, uint64_t size)
{
    GByteArray *all = g_byte_array_new();
    for (const struct piece *piece;
         all->len < MIN(size, INT_MAX) && (piece = piece_at(code, file_offset + all->len)) != NULL;)
        g_byte_array_append(all, g_bytes_get_data(piece->bytes, NULL),
                            (unsigned)MIN(g_bytes_get_size(piece->bytes), size - all->len));
    return g_byte_array_free_to_bytes(all);
}

void generated_code_lookup(const generated_code *code, uint64_t start, uint64_t file_offset,
                           GArray *places)
{
    g_array_set_size(places, 0);
    size_t end = code != NULL ? ARRAY_COUNT_AT_MOST(code->lines, struct line, file_offset) : 0;
    const struct line *lines = end > 0 ? (void *)code->lines->data : NULL;
    if (end == 0 || lines[end - 1].file_offset < start)
        return;

    for (size_t i = end; i-- > 0 && lines[i].file_offset == lines[end - 1].file_offset;) {
        if (lines[i].place.file[0] != '\0')
            g_array_prepend_val(places, lines[i].place);
    }
}
