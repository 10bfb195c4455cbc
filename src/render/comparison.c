#include "render/comparison.h"

#include "profile/entries.h"

static void add_change(grid *cells, const struct column *column, struct profile_amount before,
                       struct profile_amount after)
{
    const struct profile_event *event = column->event;
    struct verdict verdict = verdict_on(&column->terms, before, after);
    double change = verdict.after - verdict.before;
    enum colour colour = verdict.kind == VERDICT_MORE   ? COLOUR_RED
                         : verdict.kind == VERDICT_LESS ? COLOUR_GREEN
                                                        : COLOUR_DIM;

    grid_add(cells, COLOUR_NONE, "%s", view_weight(event, verdict.before).text);
    grid_add(cells, COLOUR_NONE, "%s", view_weight(event, verdict.after).text);
    grid_add(cells, colour, "%s%s", change > 0 ? "+" : "", view_weight(event, change).text);
    if (before.weight != 0)
        grid_add(cells, colour, "%+.1f%%", verdict.percent);
    else
        grid_add(cells, colour, "new");
    grid_add(cells, colour, "%s", verdict_name(verdict.kind, event));
}

static void write_event(const struct view *view, const profile_table *table, unsigned index)
{
    static const char *const titles[] = {"before", "after", "change", "", "verdict"};
    const struct column *column = column_at(&table->columns, index);
    g_autoptr(grid) cells = grid_new(view->terminal);
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        grid_add_column(cells, TEXT_FIXED);
    grid_add_column(cells, TEXT_NAME);
    grid_add_column(cells, TEXT_PATH);

    if (!view->no_header) {
        for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
            grid_add(cells, COLOUR_BOLD, "%s", titles[i]);
        grid_add(cells, COLOUR_BOLD, "function");
        grid_add(cells, COLOUR_BOLD, "%s", table->request.level == LEVEL_LINE ? "line" : "image");
    }
    add_change(cells, column, column->base_total, column->total);
    grid_add(cells, COLOUR_BOLD, "Total");
    const char *unit = comparison_unit_name(column->terms.unit);
    grid_add(cells, COLOUR_BOLD, "%s%s%s", column->event->recorded.name,
             unit != NULL ? " per " : "", unit ?: "");

    g_autoptr(GPtrArray) rows = profile_table_rows_of_column(table, index, view->threshold);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        add_change(cells, column, row->cells[index].base, profile_table_amount(table, row, index));
        grid_add(cells, COLOUR_NONE, "%s", row_name(row));
        if (row->place != NULL)
            view_add_place(view, cells, COLOUR_NONE, row->place);
        else
            grid_add(cells, COLOUR_NONE, "%s", view_path(view, row->image->recorded.path));
    }
    grid_write(cells, view->out);
}

void render_comparison(const struct view *view, const profile_table *table)
{
    for (unsigned i = 0; i < profile_table_width(table); i++) {
        fputs(i > 0 ? "\n" : "", view->out);
        write_event(view, table, i);
    }
}
