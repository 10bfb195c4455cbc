/* The order of a table's rows. */
#pragma once

#include "profile/table.h"

/* In the order that breaks ties. */
enum sort_key {
    SORT_SAMPLE,
    SORT_IMAGE,
    SORT_APPLICATION,
    SORT_SYMBOL,
    SORT_DEBUG,
    SORT_VMA,
    SORT_KEYS
};

struct row_order {
    enum sort_key keys[SORT_KEYS];
    bool is_reversed;
    bool uses_full_paths, has_lines; /* only what is shown is compared, and as it is shown */

    /* OProfile ranks rows by their first column. Otherwise the others break ties, and the rows of a
     * comparison are ranked by how much they changed. */
    bool is_classic;
    bool is_tree; /* rows of one application, and of one image, must be neighbours */
};

/* Sets `keys` from a list such as "image,vma", followed by the keys that it leaves out. */
bool row_order_parse(struct row_order *order, const char *list, GError **error);

/* Sorts a table. The rows of a group stay together. */
void row_order_apply(const struct row_order *order, profile_table *table);

/* Sorts a table in the default order, which has the heaviest row first. */
void row_order_apply_default(profile_table *table);
