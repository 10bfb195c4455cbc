#include "profile/order.h"

#include "base/options.h"
#include "base/text.h"
#include "profile/difference.h"

struct sorting {
    const struct row_order *order;
    const profile_table *table;
};

bool row_order_parse(struct row_order *order, const char *list, GError **error)
{
    static const char *const names[] = {"sample", "image", "app-name", "symbol",
                                        "debug",  "vma",   NULL};
    g_autofree char *all = g_strjoinv(",", (char **)names);
    g_autofree char *padded = g_strconcat(list, ",", all, NULL);
    g_auto(GStrv) items = text_split_list(padded);

    unsigned count = 0, used = 0;
    for (char **item = items; *item != NULL; item++) {
        int key = options_choose("sort option", *item, names, error);
        if (key < 0)
            return false;
        if ((used >> key & 1) == 0)
            order->keys[count++] = (enum sort_key)key;
        used |= 1U << key;
    }
    return true;
}

static int compare_paths(const struct row_order *order, const char *a, const char *b)
{
    if (a == b)
        return 0;
    return order->uses_full_paths ? strcmp(a, b) : strcmp(text_base_name(a), text_base_name(b));
}

static int compare_images(const struct row_order *order, const struct profile_image *a,
                          const struct profile_image *b)
{
    return compare_paths(order, a->recorded.path, b->recorded.path)
               ?: (order->is_tree ? COMPARE(a->index, b->index) : 0);
}

static double rank_of(const struct sorting *sorting, const struct row *row, unsigned column)
{
    const profile_table *table = sorting->table;
    struct profile_amount amount = profile_table_amount(table, row, column);
    if (table->base == NULL)
        return (double)amount.weight;
    if (sorting->order->is_classic)
        return (double)(row_is_gone(table, row) ? row->cells[column].base : amount).weight;
    struct verdict verdict = profile_table_verdict(table, row, column);
    return ABS(verdict.after - verdict.before);
}

static int compare_samples(const struct sorting *sorting, const struct row *a, const struct row *b)
{
    unsigned count = sorting->order->is_classic ? 1 : profile_table_width(sorting->table);
    int result = 0;
    for (unsigned i = 0; i < count && result == 0; i++)
        result = COMPARE(rank_of(sorting, b, i), rank_of(sorting, a, i));
    if (result == 0 && sorting->table->request.inclusive)
        return COMPARE(b->cells[0].self.weight, a->cells[0].self.weight);
    return result;
}

static int compare_places(const struct row_order *order, const struct profile_place *a,
                          const struct profile_place *b)
{
    return compare_paths(order, a->file ? a->file->path : "", b->file ? b->file->path : "")
               ?: COMPARE(a->line, b->line);
}

static int compare_by(const struct sorting *sorting, enum sort_key key, const struct row *a,
                      const struct row *b)
{
    const struct row_order *order = sorting->order;
    if (key >= SORT_SYMBOL && a->function == NULL)
        return 0;

    switch (key) {
    case SORT_SAMPLE:
        return compare_samples(sorting, a, b);
    case SORT_IMAGE:
        return compare_images(order, a->image, b->image);
    case SORT_APPLICATION:
        return compare_images(order, a->application, b->application);
    case SORT_SYMBOL:
        return strcmp(row_name(a), row_name(b));
    case SORT_DEBUG:
        return order->has_lines ? compare_places(order, row_place(a), row_place(b)) : 0;
    default:
        return COMPARE(a->function->elf_address, b->function->elf_address);
    }
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const struct sorting *sorting = data;
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

    int result = 0;
    if (a->group != b->group && sorting->table->request.by == BY_TIME)
        result = COMPARE(a->group->id, b->group->id);
    else if (a->group != b->group && a->function != NULL)
        result = COMPARE(b->group->samples, a->group->samples)
                     ?: COMPARE(a->group->index, b->group->index);
    for (size_t i = 0; i < SORT_KEYS && result == 0; i++)
        result = compare_by(sorting, sorting->order->keys[i], a, b);
    return sorting->order->is_reversed ? -result : result;
}

void row_order_apply(const struct row_order *order, profile_table *table)
{
    g_ptr_array_sort_with_data(table->rows, compare_rows,
                               &(struct sorting){.order = order, .table = table});
}

void row_order_apply_default(profile_table *table)
{
    struct row_order order = {0};
    row_order_parse(&order, "", NULL);
    row_order_apply(&order, table);
}
