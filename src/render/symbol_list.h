/* opreport --symbols, and its variants: details, the call graph and the differential report. */
#pragma once

#include "render/classic.h"

/* `table` is at LEVEL_FUNCTION, sorted, and from a profile that has samples. Whatever it has of
 * details, callers and a base is shown. */
void render_symbol_list(FILE *out, const profile_table *table, const struct classic_style *style);
