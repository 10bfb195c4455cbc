/* A job whose result is session records that follow the frames which they are about: symbols,
 * notes, and the places, lines and bytes of generated code. */
#pragma once

#include "load/code_image.h"

/* The record's own number for its image is left for the writer to fill in. */
struct late_record {
    struct code_image *image; /* or NULL */
    struct session_record record;
};

/* The first member of a larger job. Zeroed, it has no records. */
struct late_records {
    struct load_job job;
    GArray *list; /* of late_record; NULL if there are none */
    GStringChunk *text;
};

/* Adds a copy of `record`, and of all that it points to. */
void late_records_add(struct late_records *records, const struct code_image *image,
                      struct session_record record);

void late_records_clear(struct late_records *records);
