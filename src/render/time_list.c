#include "render/time_list.h"

#include "base/json_values.h"

#include <inttypes.h>

enum { BAR_WIDTH = 12 };

static void add_titles(const struct view *view, grid *cells, const profile_table *table,
                       const struct column *column)
{
    g_autoptr(GPtrArray) titles = g_ptr_array_new();
    bool has_states = view_shows_states(table, column);
    view_add_title(cells, titles, TEXT_FIXED, "from");
    view_add_title(cells, titles, TEXT_FIXED, "clock");
    if (!has_states)
        view_add_title(cells, titles, TEXT_FIXED, "samples");
    for (enum session_state state = STATE_RUNNABLE; has_states && state <= STATE_BLOCKED; state++)
        view_add_title(cells, titles, TEXT_FIXED, profile_state_names[state]);
    view_add_title(cells, titles, TEXT_FIXED,
                   profile_event_is_time(column->event) ? "CPUs" : "per second");
    view_add_title(cells, titles, TEXT_FIXED, "");
    view_add_title(cells, titles, TEXT_FIXED, "share");
    view_add_title(cells, titles, TEXT_NAME, "hottest function");
    if (has_states)
        view_add_title(cells, titles, TEXT_NAME, "most blocked in");
    view_write_titles(view, cells, titles);
}

static const char *name_of(struct leader leader)
{
    return leader.function != NULL ? profile_function_name(leader.function) : "";
}

static double percent_of_hottest(const struct time_row *row)
{
    return profile_percent(row->hottest.weight, row->by_state[STATE_RUNNING]);
}

static void add_row(grid *cells, const profile_table *table, const struct time_row *row,
                    double highest_load)
{
    const struct profile *profile = table->profile;
    const struct profile_event *event = row->column->event;
    bool has_states = view_shows_states(table, row->column);
    view_add_interval(cells, profile, row->interval);
    if (!has_states)
        grid_add(cells, COLOUR_NONE, "%" PRIu64, row->amount.samples);
    for (enum session_state state = STATE_RUNNABLE; has_states && state <= STATE_BLOCKED; state++)
        grid_add(cells, COLOUR_NONE, "%s", view_weight(event, (double)row->by_state[state]).text);

    double load = time_row_load(row);
    g_autofree char *bar =
        g_strnfill(highest_load > 0 ? (size_t)(load / highest_load * BAR_WIDTH + 0.5) : 0, '#');
    if (profile_event_is_time(event))
        grid_add(cells, COLOUR_BOLD, "%.2f", load);
    else
        grid_add(cells, COLOUR_BOLD, "%s", view_weight(event, load).text);
    grid_add(cells, COLOUR_YELLOW, "%-*s", BAR_WIDTH, bar);
    if (row->hottest.function != NULL)
        grid_add(cells, COLOUR_NONE, "%.0f%%", percent_of_hottest(row));
    else
        grid_add(cells, COLOUR_DIM, "-");
    grid_add(cells, COLOUR_NONE, "%s", name_of(row->hottest));
    if (has_states)
        grid_add(cells, COLOUR_NONE, "%s", name_of(row->most_blocked));
}

static void write_event(const struct view *view, const profile_table *table, const time_rows *list,
                        const struct column *column)
{
    double highest_load = 0;
    ARRAY_FOR_EACH (struct time_row, row, list->rows) {
        if (row->column == column)
            highest_load = MAX(highest_load, time_row_load(row));
    }

    g_autoptr(grid) cells = grid_new(view->terminal);
    add_titles(view, cells, table, column);
    ARRAY_FOR_EACH (struct time_row, row, list->rows) {
        if (row->column == column)
            add_row(cells, table, row, highest_load);
    }
    if (table->columns.events_vary)
        view_write_title(view, column->event->recorded.name);
    grid_write(cells, view->out);
}

void render_time_list(const struct view *view, const profile_table *table, const time_rows *list)
{
    view_write_heading(view, table);
    ARRAY_FOR_EACH (struct column, column, table->columns.all)
        write_event(view, table, list, column);
    view_write_idle_threads(view, &list->idle, list->idle.amount.weight);
}

static json_t *name_or_null(struct leader leader)
{
    return leader.function != NULL ? text(name_of(leader)) : json_null();
}

static void set_row(json_t *object, const profile_table *table, const struct time_row *row)
{
    const struct profile_function *hottest = row->hottest.function;
    set(object, "event", text(row->column->event->recorded.name));
    json_set_interval(object, row->interval);
    json_set_amount(object, row->column, row->amount);
    set(object, "load", json_real(time_row_load(row)));
    set(object, "symbol", name_or_null(row->hottest));
    set(object, "image", hottest != NULL ? text(hottest->image->recorded.path) : json_null());
    set(object, "symbol_percent", json_real(percent_of_hottest(row)));
    if (!view_shows_states(table, row->column))
        return;
    set(object, "running_ns", number(row->by_state[STATE_RUNNING]));
    set(object, "runnable_ns", number(row->by_state[STATE_RUNNABLE]));
    set(object, "blocked_ns", number(row->by_state[STATE_BLOCKED]));
    set(object, "never_ran_ns", number(row->of_idle_threads));
    set(object, "blocked_symbol", name_or_null(row->most_blocked));
}

json_t *time_list_to_json(const profile_table *table, const time_rows *list)
{
    json_t *fields = json_object(), *rows = json_array();
    ARRAY_FOR_EACH (struct time_row, row, list->rows)
        set_row(append_object(rows), table, row);
    set(fields, "interval_ns", number(table->profile->interval_ns));
    json_set_idle_threads(fields, &list->idle);
    set(fields, "rows", rows);
    return fields;
}
