/* Text in aligned columns, which on a terminal are squeezed to fit. */
#pragma once

#include "base/terminal.h"

#include <glib.h>

typedef struct grid grid;

grid *grid_new(struct terminal terminal);
void grid_free(grid *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(grid, grid_free)

/* Columns come before any cell. Those of TEXT_FIXED are aligned to the right. */
void grid_add_column(grid *self, enum text_kind kind);

/* Where room is short, the column that was added last gets half as much as each of the others. */
void grid_mark_minor_column(grid *self);

/* Fills the next cell, row after row, with untrusted text. */
void grid_add(grid *self, enum colour colour, const char *format, ...) G_GNUC_PRINTF(3, 4);

void grid_write(const grid *self, FILE *out);
