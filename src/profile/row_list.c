#include "profile/row_list.h"

#include "profile/difference.h"

#include <math.h>

static GPtrArray *changed_rows(const profile_table *table, double threshold)
{
    GPtrArray *shown = g_ptr_array_new();
    for (unsigned i = 0; i < table->rows->len; i++) {
        struct row *row = table->rows->pdata[i];
        bool is_shown = row_is_gone(table, row);
        for (unsigned column = 0; column < profile_table_width(table); column++)
            is_shown |= fabs(row_change_of_share(table, row, column)) >= threshold;
        if (is_shown)
            g_ptr_array_add(shown, row);
    }
    return shown;
}

/* Takes `rows`. */
static row_list make_list(const profile_table *table, GPtrArray *rows)
{
    unsigned width = profile_table_width(table);
    row_list list = {
        .rows = rows,
        .running_totals = g_new(struct profile_amount, (size_t)rows->len * width),
        .width = width,
    };

    struct profile_amount *total = list.running_totals;
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        list.has_other_images |= row->image->recorded.path != row->application->recorded.path;
        for (unsigned column = 0; column < width; column++, total++) {
            *total = row->cells[column].self;
            if (i > 0)
                profile_amount_add(total, row_list_running_total(&list, i - 1, column));
        }
    }
    return list;
}

row_list row_list_of_table(const profile_table *table, double percent)
{
    return make_list(table, table->base != NULL
                                ? changed_rows(table, percent)
                                : profile_table_filter(table, table->rows, NULL, percent));
}

row_list row_list_of_parts(const profile_table *table, const GPtrArray *parts, double percent)
{
    struct row *whole = profile_table_sum(table, parts);
    row_list list = make_list(table, profile_table_filter(table, parts, whole, percent));
    list.whole = whole;
    return list;
}

void row_list_clear(row_list *list)
{
    g_ptr_array_unref(list->rows);
    row_free(list->whole);
    g_free(list->running_totals);
}
