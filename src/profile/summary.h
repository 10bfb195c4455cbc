/* A table of images, grouped by application, largest first unless reversed. */
#pragma once

#include "profile/table.h"

struct application_summary {
    struct row *total;
    GPtrArray *images;   /* rows borrowed from the table */
    bool has_dependents; /* some sample is outside the application's own image */
};

/* Returns a GArray of application_summary for a table at LEVEL_IMAGE, of the applications that
 * come to `percent` of its first column. */
GArray *profile_summarise(const profile_table *table, bool is_reversed, double percent);
