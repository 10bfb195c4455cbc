#include "render/stack_list.h"

#include <inttypes.h>

static void write_title(const struct view *view, const profile_table *table, const struct row *row,
                        unsigned rank)
{
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "#%u", rank);
    for (unsigned i = 0; i < profile_table_width(table); i++) {
        const struct profile_event *event = column_at(&table->columns, i)->event;
        struct profile_amount amount = row->cells[i].self;
        g_string_append_printf(title, "  %.2f%%", profile_table_percent(table, row, i, NULL));
        if (profile_event_is_heap(event)) {
            g_string_append_printf(title, ", %s in %s of %s",
                                   view_weight(event, (double)amount.weight).text,
                                   view_blocks(amount).text, event->recorded.name);
            continue;
        }
        if (!view_shows_states(table, column_at(&table->columns, i))) {
            g_string_append_printf(title, ", %" PRIu64 " samples, %s of %s", amount.samples,
                                   view_weight(event, (double)amount.weight).text,
                                   event->recorded.name);
            continue;
        }
        struct profile_amount by_state[SESSION_STATES];
        for (unsigned state = 0; state < SESSION_STATES; state++)
            by_state[state] = row->cells[profile_table_state_column(table, i, state)].self;
        view_append_states(title, event, by_state);
    }

    view_write_title(view, title->str);
}

void render_stack_list(const struct view *view, const profile_table *table)
{
    view_write_heading(view, table);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, view->threshold);

    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        g_autoptr(GPtrArray) places = profile_table_stack(table, row);
        write_title(view, table, row, i + 1);
        view_write_stack(view, table, places, row->stack);
    }
}
