#include "profile/table.h"

#include "base/idmap.h"

struct summer {
    profile_table *table;
    const struct table_request *request;
    bool *is_dropped; /* for each function */
    idmap row_numbers;
};

/* OProfile wants mangled names. The name as shown is accepted too. */
static bool lists_function(GStrv names, struct profile *profile, struct profile_function *function)
{
    const char *const *list = (const char *const *)names;
    return g_strv_contains(list, function->mangled) ||
           g_strv_contains(list, profile_function_name(profile, function));
}

static bool *choose_functions(struct profile *profile, const struct table_request *request)
{
    GStrv included = request->include_symbols, excluded = request->exclude_symbols;
    bool *is_dropped = g_new(bool, profile->functions->len);

    for (unsigned i = 0; i < profile->functions->len; i++) {
        struct profile_function *function = profile->functions->pdata[i];
        is_dropped[i] = (included != NULL && !lists_function(included, profile, function)) ||
                        (excluded != NULL && lists_function(excluded, profile, function));
    }
    return is_dropped;
}

struct row *profile_table_new_row(const profile_table *table)
{
    return g_malloc0(sizeof(struct row) + table->columns.all->len * sizeof(struct cell));
}

/* Returns the row for a frame, or NULL if its function is left out. */
static struct row *row_for(struct summer *summer, const struct profile_image *application,
                           const struct profile_frame *frame)
{
    const struct table_request *request = summer->request;
    GPtrArray *rows = summer->table->rows;
    if (summer->is_dropped[frame->function->index])
        return NULL;
    if ((request->merging & MERGE_APPLICATIONS) != 0)
        application = frame->image;

    bool has_function = request->level != LEVEL_IMAGE;
    uint32_t *number = idmap_slot(&summer->row_numbers, application->index,
                                  has_function ? frame->function->index : frame->image->index);
    if (*number == 0) {
        struct row *row = profile_table_new_row(summer->table);
        row->application = application;
        row->image = frame->image;
        row->function = has_function ? frame->function : NULL;
        g_ptr_array_add(rows, row);
        *number = rows->len;
    }
    return rows->pdata[*number - 1];
}

static void add_tally(struct summer *summer, uint32_t index)
{
    profile_table *table = summer->table;
    const struct profile *profile = table->profile;
    const struct profile_tally *tally =
        &g_array_index(profile->tallies, struct profile_tally, index);
    const struct profile_image *application = profile_application(profile, tally);
    uint32_t column = table->columns.of_context[tally->context];

    /* An inclusive share is of all samples, whichever symbols are listed. */
    struct row *row = row_for(summer, application, profile_stack_frame(profile, tally->stack));
    if (row != NULL)
        profile_amount_add(&row->cells[column].self, tally->amount);
    if (row != NULL || table->is_inclusive)
        profile_amount_add(&column_at(&table->columns, column)->total, tally->amount);
    if (!table->is_inclusive)
        return;

    STACK_FOR_EACH (stack, profile, tally->stack) {
        row = row_for(summer, application, profile_stack_frame(profile, stack));
        if (row != NULL && row->last_tally != index + 1) {
            row->last_tally = index + 1;
            profile_amount_add(&row->cells[column].inclusive, tally->amount);
        }
    }
}

profile_table *profile_table_new(struct profile *profile, const struct table_request *request)
{
    profile_table *table = g_new(profile_table, 1);
    *table =
        (profile_table){profile, request->inclusive, column_set_make(profile, request->merging),
                        g_ptr_array_new_with_free_func(g_free)};

    struct summer summer = {table, request, .is_dropped = choose_functions(profile, request)};
    for (uint32_t i = 0; i < profile->tallies->len; i++)
        add_tally(&summer, i);
    idmap_clear(&summer.row_numbers);
    g_free(summer.is_dropped);
    return table;
}

void profile_table_free(profile_table *table)
{
    if (table == NULL)
        return;
    column_set_clear(&table->columns);
    g_ptr_array_unref(table->rows);
    g_free(table);
}

bool profile_table_row_reaches(const profile_table *table, const struct row *row, double percent)
{
    for (unsigned i = 0; i < table->columns.all->len; i++) {
        if (profile_percent(profile_table_amount(table, row, i).weight,
                            column_at(&table->columns, i)->total.weight) >= percent)
            return true;
    }
    return false;
}
