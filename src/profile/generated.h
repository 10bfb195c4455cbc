/* The bytes and lines that a session holds for generated code, by offset in one JIT image. */
#pragma once

#include "image/line_table.h"
#include "image/symtab.h"
#include "session/record.h"

typedef struct generated_code generated_code;

generated_code *generated_code_new(void);
void generated_code_free(generated_code *code);

/* Every segment repeats what it needs, which is kept once. The texts of `line` must outlive `code`.
 */
void generated_code_add_bytes(generated_code *code, const struct session_code *record);
void generated_code_add_line(generated_code *code, const struct session_line *line);

/* Comes after all adding. This and what follows accept NULL for code that has nothing. */
void generated_code_seal(generated_code *code);

/* Finds where the function that starts at `file_offset` ran, if its bytes were kept. */
bool generated_code_address(const generated_code *code, uint64_t file_offset,
                            uint64_t *runtime_address);

/* Returns the bytes of that function, as far as they were kept; perhaps none. */
GBytes *generated_code_bytes(const generated_code *code, uint64_t file_offset, uint64_t size);

/* Like line_table_lookup(), within the function that starts at `start`. */
void generated_code_lookup(const generated_code *code, uint64_t start, uint64_t file_offset,
                           GArray *places);
