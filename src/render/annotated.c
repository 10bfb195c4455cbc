#include "render/annotated.h"

#include "base/text.h"

#include <inttypes.h>

enum { COUNTS_WIDTH = 14, EXTRA_PER_COLUMN = 2 };

static void write_text(FILE *out, const char *before, const char *text, const char *after)
{
    g_autofree char *printable = text_printable(text);
    fprintf(out, "%s%s%s", before, printable, after);
}

void render_run_block(FILE *out, const profile_table *table, const struct annotated_run *run)
{
    write_text(out, "/* \n * Command line: ", run->command_line, "\n * \n");
    fprintf(out, " * Interpretation of command line:\n * Output annotated %s with samples\n",
            run->is_assembly ? "assembly listing" : "source file");

    if (run->objdump_words != NULL && run->objdump_words[0] != NULL) {
        g_autofree char *words = g_strjoinv(" ", run->objdump_words);
        write_text(out, " * Passing the following additional arguments to objdump ; \"", words,
                   " \"\n");
    } else if (!run->is_assembly && run->threshold > 0) {
        fprintf(out, " * Output files where samples count reach %g%% of the samples\n",
                run->threshold);
    } else if (!run->is_assembly) {
        fputs(" * Output all files\n", out);
    }

    fputs(" * \n", out);
    classic_heading(out, " * ", table);
    fputs(" */\n", out);
}

static void write_counts(FILE *out, const profile_table *table, const struct row *row)
{
    for (unsigned i = 0; i < profile_table_width(table); i++)
        fprintf(out, "%6" PRIu64 " %s",
                classic_count(column_at(&table->columns, i), row->cells[i].self),
                classic_percent(profile_table_percent(table, row, i, NULL)).text);
}

/* `row` may be NULL. */
static void write_margin(FILE *out, const profile_table *table, const struct row *row)
{
    int width = (int)profile_table_width(table);
    if (row != NULL)
        write_counts(out, table, row);
    fprintf(out, "%*s :", (row != NULL ? 0 : COUNTS_WIDTH * width) + EXTRA_PER_COLUMN * (width - 1),
            "");
}

static void write_total(FILE *out, const profile_table *table, const struct row *function)
{
    write_text(out, " /* ", row_name(function), " total: ");
    write_counts(out, table, function);
    fputs(" */", out);
}

/* For the functions that start on one line. */
static void write_totals(FILE *out, const profile_table *table, const GPtrArray *functions)
{
    if (functions->len == 1) {
        write_total(out, table, functions->pdata[0]);
        return;
    }

    fputs(" /* ", out);
    for (unsigned i = 0; i < functions->len; i++) {
        write_text(out, "", row_name(functions->pdata[i]), " ");
        write_counts(out, table, functions->pdata[i]);
        fputs(", ", out);
    }
    g_autoptr(row_t) total = profile_table_sum(table, functions);
    fputs("total: ", out);
    write_counts(out, table, total);
    fputs(" */", out);
}

void render_file_block(FILE *out, const profile_table *table, const struct annotated_file *file)
{
    write_text(out, "/* \n * Total samples for file : \"", file->file->path, "\"\n * \n * ");
    write_counts(out, table, file->total);
    fputs("\n */\n\n", out);

    const struct row *line_zero = g_hash_table_lookup(file->lines, GUINT_TO_POINTER(0));
    if (line_zero != NULL) {
        fputs("<credited to line zero> ", out);
        write_margin(out, table, line_zero);
    }
    fputc('\n', out);
}

void render_source(FILE *out, const profile_table *table, const struct annotated_file *file,
                   const source_text *text)
{
    for (unsigned i = 0; text == NULL && i < file->functions->len; i++) {
        write_total(out, table, file->functions->pdata[i]);
        fputc('\n', out);
    }

    for (unsigned line = 1; text != NULL && line <= text->lines->len; line++) {
        write_margin(out, table, g_hash_table_lookup(file->lines, GUINT_TO_POINTER(line)));
        fputs(text->lines->pdata[line - 1], out);

        const GPtrArray *functions = g_hash_table_lookup(file->starts, GUINT_TO_POINTER(line));
        if (functions != NULL)
            write_totals(out, table, functions);
        fputc('\n', out);
    }
}

void render_assembly(FILE *out, const profile_table *table, const GArray *lines)
{
    ARRAY_FOR_EACH (struct listing_line, line, lines) {
        if (line->function == NULL)
            write_margin(out, table, line->samples);
        fputs(line->text, out);
        if (line->function != NULL)
            write_total(out, table, line->function);
        fputc('\n', out);
    }
}
