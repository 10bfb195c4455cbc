/* The output of objdump(1) for some functions, with the samples of each instruction. */
#pragma once

#include "annotate/objdump.h"
#include "annotate/source_text.h"
#include "profile/table.h"

struct listing_line {
    char *text;                 /* printable */
    const struct row *function; /* if this is the line that names one */
    struct row *samples;        /* if this is an instruction that has some */
    const char *instruction; /* if this is one, the part of `text` after its address; else NULL */
    uint64_t elf_address;    /* of the instruction */
};

/* Disassembles `functions`, rows with details, all of one image whose code is at hand. They are
 * listed in their order; but over 50 are listed by address, so that objdump can run just once.
 * `arguments` are passed on to it. Unless `search` is NULL, source is mixed in as by objdump -S,
 * from the files that have not changed. Returns a GArray of listing_line. */
GArray *profile_disassemble(const profile_table *table, const GPtrArray *functions, GStrv arguments,
                            const struct source_search *search, GError **error);
