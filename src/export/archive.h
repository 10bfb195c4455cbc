/* An archive: a tree that holds a profile's samples, binaries, debug files and sources, so that
 * `archive:DIR` needs nothing else on another machine. */
#pragma once

#include "annotate/source_text.h"

struct archive_item {
    enum {
        ITEM_FILE,    /* copied, with its time */
        ITEM_SEGMENT, /* copied without the samples that are not selected */
        ITEM_KALLSYMS,
        ITEM_MEMBER, /* a part of the source, copied as a file of its own */
    } kind;
    char *source;
    char *destination; /* inside the archive */
    const struct profile_origin *origin;
    uint64_t offset, size; /* of a member in the source */
};

/* Returns a GArray of archive_item for a slice of a profile that knows its origins. What is missing
 * or has changed is left out, with a warning. Fails if two of its sessions have one name. */
GArray *archive_plan(const profile_slice *slice, const struct source_search *search,
                     GError **error);

/* Adds the items to `directory`, replacing files, and Opsis's sessions, of the same name. */
bool archive_write(const char *directory, const profile_slice *slice, const GArray *items,
                   GError **error);
