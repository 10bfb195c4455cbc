/* opreport --symbols: a row for each function. */
#pragma once

#include "render/classic.h"

/* `table` is at LEVEL_FUNCTION, sorted, and from a profile that has samples. */
void render_symbol_list(FILE *out, const profile_table *table, const struct classic_style *style);
