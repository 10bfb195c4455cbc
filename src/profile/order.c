#include "profile/order.h"

#include "base/options.h"
#include "base/text.h"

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

static int compare_by(const struct sorting *sorting, enum sort_key key, const struct row *a,
                      const struct row *b)
{
    const profile_table *table = sorting->table;

    switch (key) {
    case SORT_SAMPLE:
        return COMPARE(profile_table_amount(table, b, 0).weight,
                       profile_table_amount(table, a, 0).weight)
                   ?: COMPARE(b->cells[0].self.weight, a->cells[0].self.weight);
    case SORT_IMAGE:
        return compare_paths(sorting->order, a->image->recorded.path, b->image->recorded.path);
    case SORT_APPLICATION:
        return compare_paths(sorting->order, a->application->recorded.path,
                             b->application->recorded.path);
    case SORT_SYMBOL:
        return strcmp(profile_function_name(table->profile, a->function),
                      profile_function_name(table->profile, b->function));
    case SORT_VMA:
        return COMPARE(a->function->elf_address, b->function->elf_address);
    default:
        return 0;
    }
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const struct sorting *sorting = data;
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

    int result = 0;
    for (size_t i = 0; i < SORT_KEYS && result == 0; i++)
        result = compare_by(sorting, sorting->order->keys[i], a, b);
    return sorting->order->is_reversed ? -result : result;
}

void row_order_apply(const struct row_order *order, profile_table *table)
{
    g_ptr_array_sort_with_data(table->rows, compare_rows, &(struct sorting){order, table});
}
