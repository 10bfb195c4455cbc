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
    bool uses_full_paths; /* names compare as they are shown */
};

/* Sets `keys` from a list such as "image,vma", followed by the keys that it leaves out. */
bool row_order_parse(struct row_order *order, const char *list, GError **error);

/* Sorts a table of functions. SORT_SAMPLE looks at the first column only, as OProfile's does. */
void row_order_apply(const struct row_order *order, profile_table *table);
