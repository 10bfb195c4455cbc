#include "render/comparison.h"

#include "profile/difference.h"
#include "profile/entries.h"

static void add_change(grid *cells, const struct profile_event *event, struct profile_amount before,
                       struct profile_amount after)
{
    struct change change = change_between(before, after);
    bool is_time = profile_event_is_time(event), is_up = change.weight > 0;
    enum colour colour =
        change_is_within_error(change) ? COLOUR_DIM : (is_up ? COLOUR_RED : COLOUR_GREEN);

    grid_add(cells, COLOUR_NONE, "%s", view_weight(event, (double)before.weight).text);
    grid_add(cells, COLOUR_NONE, "%s", view_weight(event, (double)after.weight).text);
    grid_add(cells, colour, "%s%s", is_up ? "+" : "", view_weight(event, change.weight).text);
    if (before.weight != 0)
        grid_add(cells, colour, "%+.1f%%", change.percent);
    else
        grid_add(cells, colour, "new");

    const char *verdict = is_time ? (is_up ? "slower" : "faster") : (is_up ? "more" : "fewer");
    grid_add(cells, colour, "%s", change_is_within_error(change) ? "within error" : verdict);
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
    add_change(cells, column->event, column->base_total, column->total);
    grid_add(cells, COLOUR_BOLD, "Total");
    grid_add(cells, COLOUR_BOLD, "%s", column->event->recorded.name);

    g_autoptr(GPtrArray) rows = profile_table_rows_of_column(table, index, view->threshold);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        add_change(cells, column->event, row->cells[index].base,
                   profile_table_amount(table, row, index));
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
