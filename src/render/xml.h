/* opreport --xml, in version 3.1 of OProfile's schema. */
#pragma once

#include "render/classic.h"

/* How the report was asked for. Each may be NULL. */
struct xml_request {
    const char *title, *specification;
    const char *image_path, *merge, *exclude_symbols, *include_symbols;
    bool exclude_dependent;
};

/* `table` is at LEVEL_FUNCTION, sorted by application and image, and has samples. */
void render_xml(FILE *out, const profile_table *table, const struct classic_style *style,
                const struct xml_request *request);
