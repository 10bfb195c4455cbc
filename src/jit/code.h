/* One piece of generated code, as a runtime described it. */
#pragma once

#include "image/line_table.h"

#define JIT_CODE_MAX (16U << 20) /* bytes of code that are kept for one load */
#define JIT_LINES_MAX (1U << 20) /* rows of lines for one load */
#define JIT_INLINING_MAX 64      /* rows for one offset */

/* Rows are sorted by offset, and hold until the next greater one. Those of one offset are a line
 * and then each call that it was inlined through, so all but the last have `place.inlined`. */
struct jit_line {
    uint64_t offset; /* from the start of the code */
    struct source_place place;
};

struct jit_code {
    uint64_t runtime_address, size;
    const char *name;     /* as the runtime gave it: any bytes but NUL, and perhaps mangled */
    const uint8_t *bytes; /* `size` of them, or NULL */
    const struct jit_line *lines;
    size_t line_count;
    struct elf_section eh_frame; /* empty if none; its ELF addresses are runtime addresses */
};

/* The machine that code is for. */
struct jit_target {
    uint16_t machine; /* EM_*; EM_NONE if the runtime did not say */
    unsigned word_size;
    bool big_endian;
};

/* Returns the rows that hold at `offset`, and stores how many they are. */
const struct jit_line *jit_code_lines_at(const struct jit_code *code, uint64_t offset,
                                         size_t *count);

/* Makes `rows`, a GArray of jit_line in the order that a runtime gave them, keep the rules above.
 * Rows outside `size` are dropped, and of several lines for one offset the last is kept. */
void jit_lines_normalize(GArray *rows, uint64_t size);

/* The target for an architecture as uname(2), or binutils, names it. */
struct jit_target jit_target_named(const char *name);
