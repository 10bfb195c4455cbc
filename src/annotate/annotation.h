/* A table of functions, summed by the source file and line of each address. */
#pragma once

#include "annotate/source_text.h"
#include "profile/table.h"

struct annotated_file {
    const struct profile_source_file *file;
    struct row *total;
    GHashTable *lines;    /* number -> row */
    GPtrArray *functions; /* rows of the table that start in it, by line and then address */
    GPtrArray *witnesses; /* for each image, the place in this file with the highest line */
};

/* Returns a GPtrArray of annotated_file, the largest first, for a table that has details. */
GPtrArray *profile_annotate(const profile_table *table);

/* Reads the file, which must match every image that has samples in it. */
source_text *annotated_file_read(const struct annotated_file *file,
                                 const struct source_search *search, GError **error);
