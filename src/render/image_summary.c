#include "render/image_summary.h"

#include "base/text.h"
#include "profile/summary.h"

#include <inttypes.h>

enum { LABEL_WIDTH = 17 };

static char *column_label(const column_set *columns, const struct column *column)
{
    GString *label = g_string_new(NULL);
    if (columns->tids_vary)
        g_string_append_printf(label, " tid:%d", (int)column->tid);
    else if (columns->tgids_vary)
        g_string_append_printf(label, " tgid:%d", (int)column->tgid);
    if (columns->cpus_vary)
        g_string_append_printf(label, " cpu:%d", (int)column->cpu);
    if (columns->events_vary || label->len == 0)
        g_string_append_printf(label, " %s:%" PRIu64, column->event->recorded.name,
                               column->event->period);

    g_string_erase(label, 0, 1);
    if (label->len > LABEL_WIDTH)
        g_string_append(g_string_truncate(label, LABEL_WIDTH - strlen("...")), "...");
    g_autofree char *text = g_string_free(label, FALSE);
    return text_printable(text);
}

static void write_labels(FILE *out, const char *indent, const column_set *columns)
{
    fputs(indent, out);
    ARRAY_FOR_EACH (struct column, column, columns->all) {
        g_autofree char *label = column_label(columns, column);
        fprintf(out, "%*s|", LABEL_WIDTH, label);
    }

    fprintf(out, "\n%s", indent);
    ARRAY_FOR_EACH (struct column, column, columns->all)
        fprintf(out, "%9s|      %%|", classic_count_name(column));
    fprintf(out, "\n%s", indent);
    for (unsigned i = 0; i < columns->all->len; i++)
        fputs("------------------", out);
    fputc('\n', out);
}

/* Percentages are of `whole`, or of the columns if that is NULL. */
static void write_row(FILE *out, const profile_table *table, const struct classic_style *style,
                      const struct row *row, const struct row *whole)
{
    for (unsigned i = 0; i < table->columns.all->len; i++) {
        fprintf(out, "%9" PRIu64 " %s ",
                classic_count(column_at(&table->columns, i), row->cells[i].self),
                classic_percent(profile_table_percent(table, row, i, whole)).text);
    }
    classic_line(out, classic_path(style, row->image->recorded.path));
}

void render_image_summary(FILE *out, const profile_table *table, const struct classic_style *style)
{
    g_autoptr(GArray) summaries = profile_summarise(table, style->is_reversed, style->threshold);
    if (!style->no_header) {
        classic_heading(out, "", table);
        write_labels(out, "", &table->columns);
    }

    ARRAY_FOR_EACH (struct application_summary, summary, summaries) {
        write_row(out, table, style, summary->total, NULL);
        if (!summary->has_dependents)
            continue;

        if (!style->no_header)
            write_labels(out, "\t", &table->columns);
        for (unsigned i = 0; i < summary->images->len; i++) {
            fputc('\t', out);
            write_row(out, table, style, summary->images->pdata[i],
                      style->global_percent ? NULL : summary->total);
        }
    }
}
