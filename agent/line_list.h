/* The rows and strings of a jitdump_nested_lines record, as they are gathered. */
#pragma once

#include "jit/jitdump.h"

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes;
    size_t size, capacity;
};

/* A zeroed list is empty and ready. Running out of memory sets `failed`, which stays set. */
struct line_list {
    struct buffer rows, strings;
    bool failed;
};

/* Returns the offset of a copy of `text`. At offset 0 there is always "". */
uint32_t line_list_add_string(struct line_list *list, const char *text);

void line_list_add_row(struct line_list *list, struct jitdump_row row);
void line_list_clear(struct line_list *list);
