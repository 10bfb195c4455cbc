#include "render/breakdown.h"

#include <inttypes.h>

static void add_title(grid *cells, GPtrArray *titles, enum text_kind kind, const char *title)
{
    grid_add_column(cells, kind);
    g_ptr_array_add(titles, (char *)title);
}

static GPtrArray *add_columns(grid *cells, const profile_table *table)
{
    static const char *const ids[] = {[BY_PROCESS] = "pid", [BY_THREAD] = "tid", [BY_CPU] = "cpu"};
    const struct table_request *request = &table->request;
    GPtrArray *titles = g_ptr_array_new();

    ARRAY_FOR_EACH (struct column, column, table->columns.all) {
        const struct session_event *event = &column->event->recorded;
        const char *unit = profile_event_is_time(column->event) ? "time" : "events";
        add_title(cells, titles, TEXT_FIXED, request->inclusive ? "total" : "share");
        if (request->inclusive)
            add_title(cells, titles, TEXT_FIXED, "self");
        if (!view_shows_states(table, column))
            add_title(cells, titles, TEXT_FIXED, "samples");
        add_title(cells, titles, TEXT_FIXED, table->columns.events_vary ? event->name : unit);
        for (unsigned state = 0; view_shows_states(table, column) && state < SESSION_STATES;
             state++)
            add_title(cells, titles, TEXT_FIXED, profile_state_names[state]);
    }

    if (request->by != BY_NOTHING && request->by != BY_CGROUP)
        add_title(cells, titles, TEXT_FIXED, ids[request->by]);
    if (request->by != BY_NOTHING && request->by != BY_CPU)
        add_title(cells, titles, TEXT_MIDDLE, grouping_names[request->by - BY_PROCESS]);
    if (request->level != LEVEL_GROUP) {
        add_title(cells, titles, TEXT_PATH, request->level == LEVEL_LINE ? "line" : "image");
        if (request->level != LEVEL_LINE)
            grid_mark_minor_column(cells);
        add_title(cells, titles, TEXT_NAME, "function");
    }
    return titles;
}

static void add_amounts(grid *cells, const profile_table *table, const struct row *row)
{
    for (unsigned i = 0; i < profile_table_width(table); i++) {
        const struct column *column = column_at(&table->columns, i);
        struct profile_amount amount = profile_table_amount(table, row, i);
        double percent = profile_table_percent(table, row, i, NULL);

        grid_add(cells, colour_of_share(percent), "%.2f%%", percent);
        if (table->request.inclusive)
            grid_add(cells, COLOUR_NONE, "%.2f%%",
                     profile_percent(row->cells[i].self.weight, column->total.weight));
        if (!view_shows_states(table, column))
            grid_add(cells, COLOUR_NONE, "%" PRIu64, amount.samples);
        grid_add(cells, COLOUR_NONE, "%s", view_weight(column->event, (double)amount.weight).text);
        for (unsigned state = 0; view_shows_states(table, column) && state < SESSION_STATES;
             state++) {
            amount = profile_table_amount(table, row, profile_table_state_column(table, i, state));
            grid_add(cells, amount.weight != 0 ? COLOUR_NONE : COLOUR_DIM, "%s",
                     amount.weight != 0 ? view_weight(column->event, (double)amount.weight).text
                                        : "-");
        }
    }
}

static void add_group(grid *cells, enum grouping by, const struct group *group)
{
    if (by != BY_CGROUP && group->id != PROFILE_NO_ID)
        grid_add(cells, COLOUR_NONE, "%u", group->id);
    else if (by != BY_CGROUP)
        grid_add(cells, COLOUR_DIM, "?");
    if (by != BY_CPU)
        grid_add(cells, COLOUR_NONE, "%s", group->name[0] != '\0' ? group->name : "[unknown]");
}

void render_breakdown(const struct view *view, const profile_table *table)
{
    g_autoptr(grid) cells = grid_new(view->terminal);
    g_autoptr(GPtrArray) titles = add_columns(cells, table);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, view->threshold);
    bool has_main_costs = false;
    for (unsigned i = 0; i < rows->len; i++)
        has_main_costs |= profile_table_main_cost(table, rows->pdata[i]) != NULL;
    if (has_main_costs)
        add_title(cells, titles, TEXT_NAME, "mostly in");
    for (unsigned i = 0; i < titles->len && !view->no_header; i++)
        grid_add(cells, COLOUR_BOLD, "%s", (char *)titles->pdata[i]);

    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        add_amounts(cells, table, row);
        if (row->group != NULL)
            add_group(cells, table->request.by, row->group);

        if (row->place != NULL)
            view_add_place(view, cells, COLOUR_BOLD, row->place);
        else if (row->function != NULL)
            grid_add(cells, COLOUR_NONE, "%s", view_path(view, row->image->recorded.path));
        if (row->function != NULL)
            grid_add(cells, COLOUR_NONE, "%s",
                     row->place ? profile_place_name(row->place) : row_name(row));
        if (has_main_costs)
            grid_add(cells, COLOUR_DIM, "%s", profile_table_main_cost(table, row) ?: "");
    }

    view_write_heading(view, table);
    grid_write(cells, view->out);
}
