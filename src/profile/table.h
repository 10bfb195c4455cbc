/* A profile summed into rows and columns. A table borrows from its profile. */
#pragma once

#include "profile/columns.h"

enum table_level { LEVEL_IMAGE, LEVEL_FUNCTION };

struct table_request {
    enum table_level level;
    unsigned merging;
    bool inclusive; /* also count each sample, once, for every row that its stack passes through */
    GStrv include_symbols, exclude_symbols; /* or NULL; totals cover only the symbols kept */
};

struct cell {
    struct profile_amount self, inclusive;
};

struct row {
    const struct profile_image *application, *image;
    struct profile_function *function; /* NULL at LEVEL_IMAGE */
    uint32_t last_tally;               /* 1 + the index of the last that counted inclusively */
    struct cell cells[];               /* one for each column */
};

typedef struct {
    struct profile *profile;
    bool is_inclusive;
    column_set columns;
    GPtrArray *rows; /* in no particular order */
} profile_table;

profile_table *profile_table_new(struct profile *profile, const struct table_request *request);
void profile_table_free(profile_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_table, profile_table_free)

/* Returns an empty row that would fit the table. Free it with g_free(). */
struct row *profile_table_new_row(const profile_table *table);

/* What a row is ranked by: its inclusive amount in an inclusive table, else its own. */
static inline struct profile_amount profile_table_amount(const profile_table *table,
                                                         const struct row *row, unsigned column)
{
    return table->is_inclusive ? row->cells[column].inclusive : row->cells[column].self;
}

/* Whether that amount comes to `percent` of the total in any column. */
bool profile_table_row_reaches(const profile_table *table, const struct row *row, double percent);
