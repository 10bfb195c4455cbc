/* The code that a runtime's reader has named in one process, by a key that its walker works out at
 * the sample. With this, code is read only once, and keeps its name and lines after it is freed.
 * When the table is full, all of it is forgotten. */
#pragma once

#include "runtime/functions.h"

/* The line of the code from `offset` up to that of the next row; 0 if it has none. */
struct line_row {
    uint64_t offset;
    uint32_t line;
};

/* Code with more rows than this must be given none. */
enum { LINE_ROWS_MAX = 1 << 19 };

/* Appends a row to a GArray of them, unless the last has that line. An impossible line becomes 0.
 */
void line_rows_add(GArray *rows, uint64_t offset, int64_t line);

struct known_code {
    const struct runtime_function *function;
    const struct line_row *rows;
    size_t row_count;
};

/* Returns the line at `offset`, or 0. */
uint32_t known_code_line(struct known_code code, uint64_t offset);

typedef struct known_codes known_codes;

known_codes *known_codes_new(void);
void known_codes_free(known_codes *self);

/* Returns about how many bytes it takes. */
size_t known_codes_size(const known_codes *self);

/* The result's function is NULL if the key is unknown. Its rows last until code is next added. */
struct known_code known_codes_find(const known_codes *self, uint64_t key);

/* Copies `code`, whose key is unknown and whose function is not NULL, and returns the copy. */
struct known_code known_codes_add(known_codes *self, uint64_t key, struct known_code code);
