#include "profile/summary.h"

static void clear_summary(void *data)
{
    struct application_summary *summary = data;
    g_free(summary->total);
    g_ptr_array_unref(summary->images);
}

static int compare_rows(const struct row *a, const struct row *b, const bool *is_reversed)
{
    int by_size = COMPARE(b->cells[0].self.weight, a->cells[0].self.weight);
    return (*is_reversed ? -by_size : by_size)
               ?: COMPARE(a->image != a->application, b->image != b->application)
               ?: strcmp(a->image->recorded.path, b->image->recorded.path);
}

static int compare_images(const void *a, const void *b, void *is_reversed)
{
    return compare_rows(*(struct row *const *)a, *(struct row *const *)b, is_reversed);
}

static int compare_summaries(const void *left, const void *right, void *is_reversed)
{
    const struct application_summary *a = left, *b = right;
    return compare_rows(a->total, b->total, is_reversed);
}

GArray *profile_summarise(const profile_table *table, bool is_reversed, double percent)
{
    GArray *summaries = ARRAY_NEW(struct application_summary);
    g_array_set_clear_func(summaries, clear_summary);
    g_autofree uint32_t *numbers = g_new0(uint32_t, table->profile->images->len);

    for (unsigned i = 0; i < table->rows->len; i++) {
        struct row *row = table->rows->pdata[i];
        uint32_t *number = &numbers[row->application->index];
        if (*number == 0) {
            struct application_summary summary = {
                .total = profile_table_new_row(table),
                .images = g_ptr_array_new(),
                .has_dependents = false,
            };
            summary.total->application = summary.total->image = row->application;
            *number = g_array_append_val(summaries, summary)->len;
        }

        struct application_summary *summary =
            &g_array_index(summaries, struct application_summary, *number - 1);
        g_ptr_array_add(summary->images, row);
        summary->has_dependents |= row->image != row->application;
        profile_table_add_row(table, summary->total, row);
    }

    for (unsigned i = summaries->len; i-- > 0;) {
        const struct row *total = g_array_index(summaries, struct application_summary, i).total;
        if (profile_table_percent(table, total, 0, NULL) < percent)
            g_array_remove_index(summaries, i);
    }
    ARRAY_FOR_EACH (struct application_summary, summary, summaries)
        g_ptr_array_sort_with_data(summary->images, compare_images, &is_reversed);
    g_array_sort_with_data(summaries, compare_summaries, &is_reversed);
    return summaries;
}
