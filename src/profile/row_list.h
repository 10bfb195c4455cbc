/* The rows of a table that a view is to list, with the figures that depend on that choice. */
#pragma once

#include "profile/table.h"

typedef struct {
    GPtrArray *rows;       /* borrowed from the table, in its order */
    struct row *whole;     /* the sum that shares are of; NULL if they are of the columns */
    bool has_other_images; /* some row's image is not its application */
    struct profile_amount *running_totals; /* use row_list_running_total() */
    unsigned width;
} row_list;

/* The rows that come to `percent` in some column. Of a table that has been compared with another,
 * the rows that are gone, and those whose share has changed by `percent`. */
row_list row_list_of_table(const profile_table *table, double percent);

/* Those of a row's details, callers or callees that come to `percent` of them all. `parts` may be
 * NULL. */
row_list row_list_of_parts(const profile_table *table, const GPtrArray *parts, double percent);

void row_list_clear(row_list *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(row_list, row_list_clear)

/* The own amounts of the listed rows up to and including number `index`, in one column. */
static inline struct profile_amount row_list_running_total(const row_list *list, unsigned index,
                                                           unsigned column)
{
    return list->running_totals[(size_t)index * list->width + column];
}
