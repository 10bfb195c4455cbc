#include "runtime/known_code.h"

#include "base/array.h"
#include "base/idmap.h"

enum { CODES_MAX = 1 << 16 };

struct entry {
    const struct runtime_function *function;
    uint32_t first_row, row_count;
};

struct known_codes {
    idmap numbers;   /* key -> 1 + an index of `entries` */
    GArray *entries; /* of entry */
    GArray *rows;    /* of line_row */
};

void line_rows_add(GArray *rows, uint64_t offset, int64_t line)
{
    struct line_row row = {.offset = offset, .line = line > 0 && line <= INT32_MAX ? line : 0};
    if (rows->len == 0 || g_array_index(rows, struct line_row, rows->len - 1).line != row.line)
        g_array_append_val(rows, row);
}

uint32_t known_code_line(struct known_code code, uint64_t offset)
{
    size_t count = count_at_most(code.rows, code.row_count, sizeof *code.rows, offset);
    return count > 0 ? code.rows[count - 1].line : 0;
}

known_codes *known_codes_new(void)
{
    known_codes *self = g_new(known_codes, 1);
    *self = (known_codes){.entries = ARRAY_NEW(struct entry), .rows = ARRAY_NEW(struct line_row)};
    return self;
}

void known_codes_free(known_codes *self)
{
    idmap_clear(&self->numbers);
    g_array_unref(self->entries);
    g_array_unref(self->rows);
    g_free(self);
}

size_t known_codes_size(const known_codes *self)
{
    return idmap_memory(&self->numbers) + self->entries->len * sizeof(struct entry) +
           self->rows->len * sizeof(struct line_row);
}

struct known_code known_codes_find(const known_codes *self, uint64_t key)
{
    uint32_t number = idmap_get(&self->numbers, key, 0);
    if (number == 0)
        return (struct known_code){.function = NULL};
    const struct entry *entry = &g_array_index(self->entries, struct entry, number - 1);
    return (struct known_code){
        .function = entry->function,
        .rows = entry->row_count > 0 ? &g_array_index(self->rows, struct line_row, entry->first_row)
                                     : NULL,
        .row_count = entry->row_count,
    };
}

struct known_code known_codes_add(known_codes *self, uint64_t key, struct known_code code)
{
    if (self->entries->len == CODES_MAX || self->rows->len + code.row_count > LINE_ROWS_MAX) {
        idmap_clear(&self->numbers);
        g_array_set_size(self->entries, 0);
        g_array_set_size(self->rows, 0);
    }
    struct entry entry = {
        .function = code.function,
        .first_row = self->rows->len,
        .row_count = (uint32_t)code.row_count,
    };
    g_array_append_vals(self->rows, code.rows, entry.row_count);
    idmap_intern(&self->numbers, key, 0, self->entries, &entry);
    return known_codes_find(self, key);
}
