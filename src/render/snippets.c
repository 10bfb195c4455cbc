#include "render/snippets.h"

#include "base/text.h"

/* Adds a cell of FILE:FIRST-LAST, for the sampled lines of one function. */
static void add_range(const struct view *view, grid *cells, const struct hot_function *function)
{
    const struct profile_place *place = function->total->place;
    if (function->first_line == function->last_line)
        view_add_place(view, cells, COLOUR_BOLD, place);
    else
        grid_add(cells, COLOUR_BOLD, "%s:%u-%u", view_path(view, place->file->normalized->path),
                 function->first_line, function->last_line);
}

static void write_title(const struct view *view, const profile_table *table,
                        const struct hot_spot *spot)
{
    g_autoptr(grid) cells = grid_new(view->terminal);
    const struct profile_event *event = column_at(&table->columns, 0)->event;
    grid_add_column(cells, TEXT_FIXED);
    if (profile_event_is_heap(event))
        grid_add_column(cells, TEXT_FIXED);
    grid_add_column(cells, TEXT_PATH);
    grid_add_column(cells, TEXT_NAME);

    ARRAY_FOR_EACH (const struct hot_function, function, spot->functions) {
        grid_add(cells, COLOUR_BOLD, "%.1f%%",
                 profile_table_percent(table, function->total, 0, NULL));
        struct profile_amount amount = function->total->cells[0].self;
        if (profile_event_is_heap(event))
            grid_add(cells, COLOUR_BOLD, "%s in %s", view_weight(event, (double)amount.weight).text,
                     view_blocks(amount).text);
        add_range(view, cells, function);
        grid_add(cells, COLOUR_BOLD, "%s", profile_place_name(function->total->place));
    }
    grid_write(cells, view->out);
}

static void write_lines(const struct view *view, const profile_table *table,
                        const struct hot_spot *spot)
{
    g_autoptr(grid) cells = grid_new(view->terminal);
    for (unsigned i = 0; i <= profile_table_width(table); i++)
        grid_add_column(cells, TEXT_FIXED);
    grid_add_column(cells, TEXT_CODE);

    for (uint32_t line = spot->first_line; line <= spot->last_line; line++) {
        const struct row *row = g_hash_table_lookup(spot->lines, GUINT_TO_POINTER(line));
        if (row == NULL && spot->text == NULL)
            continue;
        for (unsigned i = 0; i < profile_table_width(table); i++) {
            double percent = row != NULL ? profile_table_percent(table, row, i, NULL) : 0;
            const struct profile_event *event = column_at(&table->columns, i)->event;
            if (percent > 0 && profile_event_is_heap(event))
                grid_add(cells, colour_of_share(percent), "%9s",
                         view_weight(event, (double)row->cells[i].self.weight).text);
            else if (percent > 0)
                grid_add(cells, colour_of_share(percent), "%8.1f%%", percent);
            else
                grid_add(cells, COLOUR_NONE, "%s", "");
        }
        grid_add(cells, COLOUR_DIM, "%u |", line);
        grid_add(cells, row == spot->hottest ? COLOUR_BOLD : COLOUR_NONE, "%s",
                 spot->text != NULL ? (char *)spot->text->lines->pdata[line - 1] : "");
    }
    grid_write(cells, view->out);
}

static void write_main_cost(const struct view *view, const char *cost)
{
    g_autofree char *printable = text_printable_line(cost ?: "");
    if (cost == NULL)
        fputs("  (no source lines)\n", view->out);
    else if (g_str_equal(cost, COST_WAITING_FOR_CPU))
        fputs("  (no source lines; mostly waiting for a CPU)\n", view->out);
    else
        fprintf(view->out, "  (no source lines; mostly in %s)\n", printable);
}

static void write_source(const struct view *view, const profile_table *table,
                         const struct hot_spot *spot)
{
    if (!hot_spot_has_lines(spot)) {
        write_main_cost(view, profile_table_main_cost(table, spot->hottest));
        return;
    }
    write_lines(view, table, spot);
    if (source_is_in_no_file(spot->hottest->place))
        fputs("  (the source is in no file)\n", view->out);
    else if (spot->text == NULL)
        fputs(spot->is_denied ? "  (the source may not be read)\n"
                              : "  (the source is missing or has changed)\n",
              view->out);
}

void render_snippets(const struct view *view, const profile_table *table, const GArray *spots)
{
    view_write_heading(view, table);
    ARRAY_FOR_EACH (struct hot_spot, spot, spots) {
        fputc('\n', view->out);
        write_title(view, table, spot);
        write_source(view, table, spot);

        g_autoptr(GPtrArray) chain = profile_line_chain(table, spot->hottest);
        if (chain->len <= 1)
            continue;
        if (hot_spot_has_lines(spot))
            fprintf(view->out, "  Calls through line %u, outermost first:\n",
                    spot->hottest->place->line);
        else
            fputs("  Calls from it, outermost first:\n", view->out);
        view_write_places(view, chain);
    }
}
