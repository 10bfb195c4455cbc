/* opannotate's classic layouts: source files and disassembly, with counts in the margin. */
#pragma once

#include "annotate/annotation.h"
#include "annotate/disassembly.h"
#include "render/classic.h"

/* How the annotation was asked for. */
struct annotated_run {
    const char *command_line;
    bool is_assembly;
    double threshold;
    GStrv objdump_words; /* or NULL */
};

void render_run_block(FILE *out, const profile_table *table, const struct annotated_run *run);

void render_file_block(FILE *out, const profile_table *table, const struct annotated_file *file);

/* Writes every line of the file; or if `text` is NULL, only the totals of its functions. */
void render_source(FILE *out, const profile_table *table, const struct annotated_file *file,
                   const source_text *text);

/* `lines` are from profile_disassemble(). */
void render_assembly(FILE *out, const profile_table *table, const GArray *lines);
