#include "profile/call_graph.h"

struct ordering {
    const bool *is_sampled; /* for each function */
    int direction;
};

static struct row *new_link(const profile_table *table, const struct profile_image *application,
                            const struct profile_function *function)
{
    bool is_merged = (table->request.merging & MERGE_APPLICATIONS) != 0;
    struct row *link = profile_table_new_row(table);
    link->application = is_merged ? function->image : application;
    link->image = function->image;
    link->function = function;
    return link;
}

static void add_link(profile_table *table, idmap *numbers, const struct profile_arc *arc,
                     bool is_to_callee)
{
    const struct profile *profile = table->profile;
    const struct profile_image *application = profile_arc_application(profile, arc);
    const struct profile_frame *near =
        profile_frame_at(profile, is_to_callee ? arc->caller : arc->callee);
    const struct profile_frame *far =
        profile_frame_at(profile, is_to_callee ? arc->callee : arc->caller);
    struct row *row = profile_table_function_row(table, application, near);
    if (row == NULL)
        return;

    GPtrArray **links = is_to_callee ? &row->callees : &row->callers;
    *links = *links ?: g_ptr_array_new_with_free_func(row_free);
    uint32_t *number =
        idmap_slot(numbers, GPOINTER_TO_SIZE(*links), profile_table_item(table, far->function));
    if (*number == 0) {
        g_ptr_array_add(*links, new_link(table, application, far->function));
        *number = (*links)->len;
    }
    struct row *link = (*links)->pdata[*number - 1];
    profile_amount_add(&link->cells[table->columns.of_context[arc->context]].self, arc->amount);
}

static bool is_usable(const profile_table *table, const struct profile_arc *arc)
{
    const uint32_t ends[] = {arc->caller, arc->callee};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        const struct profile_frame *frame = profile_frame_at(table->profile, ends[i]);
        if (profile_function_is_gap(frame->function)) {
            profile_warn(table->profile, "dropping hyperspace samples, in no symbol of %s",
                         frame->image->recorded.path);
            return false;
        }
    }
    return table->columns.of_context[arc->context] != PROFILE_NO_ID;
}

static int compare_links(const void *left, const void *right, void *data)
{
    const struct ordering *ordering = data;
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    int by_size = ordering->direction * COMPARE(a->cells[0].self.weight, b->cells[0].self.weight);
    return by_size
               ?: COMPARE(row_is_self(a), row_is_self(b))
               ?: strcmp(a->image->recorded.path, b->image->recorded.path)
               ?: COMPARE(ordering->is_sampled[b->function->index], ordering->is_sampled[a->function->index])
               ?: COMPARE(a->function->elf_address, b->function->elf_address);
}

static void finish_row(profile_table *table, struct row *row, const bool *is_sampled)
{
    g_autofree char *name = g_strconcat(row_name(row), " [self]", NULL);
    struct row *self = new_link(table, row->application, row->function);
    self->name = profile_keep(table->profile, name);
    profile_table_add_row(table, self, row);

    row->callers = row->callers ?: g_ptr_array_new();
    row->callees = row->callees ?: g_ptr_array_new_with_free_func(row_free);
    g_ptr_array_add(row->callees, self);
    g_ptr_array_sort_with_data(row->callers, compare_links,
                               &(struct ordering){.is_sampled = is_sampled, .direction = 1});
    g_ptr_array_sort_with_data(row->callees, compare_links,
                               &(struct ordering){.is_sampled = is_sampled, .direction = -1});
}

void profile_table_link_calls(profile_table *table)
{
    const struct profile *profile = table->profile;
    g_auto(idmap) numbers = {0};
    ARRAY_FOR_EACH (const struct profile_arc, arc, table->slice.arcs) {
        if (is_usable(table, arc)) {
            add_link(table, &numbers, arc, true);
            add_link(table, &numbers, arc, false);
        }
    }

    g_autofree bool *is_sampled = g_new0(bool, profile->functions->len);
    SLICE_FOR_EACH (tally, &table->slice)
        is_sampled[profile_stack_frame(profile, tally->stack)->function->index] = true;
    for (unsigned i = 0; i < table->rows->len; i++)
        finish_row(table, table->rows->pdata[i], is_sampled);
}
