/* The rules for one block of a file, in the form that the driver follows. Making them takes time
 * and may wait for the loader, so it is done apart from adding them to the arena. */
#pragma once

#include "driver/abi.h"
#include "load/code_image.h"
#include "unwind/table.h"

enum { DRIVER_BLOCK_SIZE = 1 << DRIVER_BLOCK_BITS };

/* A rule, or the lack of one, from `offset` in the block up to the next row. */
struct block_row {
    uint32_t offset;
    uint32_t number; /* DRIVER_NO_RULE_YET, DRIVER_TOO_HARD, or else DRIVER_FIRST_RULE for `rule` */
    struct driver_rule rule;
};

/* Returns a GArray of block_row, by offset and starting at 0, for the block around `file_offset` in
 * `image`, whose table is `table`. Returns NULL if the table could not get all that it needed. */
GArray *block_rules_compile(const struct code_image *image, unwind_table *table,
                            uint64_t file_offset);

/* What holds at an address that has no stated rule, and for how much of the file around it. */
struct block_patch {
    uint64_t start, end; /* file offsets; both 0 if nothing is known but for the address itself */
    struct block_row row;
};

/* Asks the table about that address. False if it could not get an answer. */
bool block_rules_patch(const struct code_image *image, unwind_table *table, uint64_t file_offset,
                       struct block_patch *patch);
