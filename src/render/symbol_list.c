#include "render/symbol_list.h"

#include <inttypes.h>

enum {
    VMA_WIDTH = 9,
    SAMPLES_WIDTH = 9,
    WIDE_SAMPLES_WIDTH = 14,
    PERCENT_WIDTH = 9,
    WIDE_PERCENT_WIDTH = 11,
    NAME_WIDTH = 25,
};

struct listing {
    FILE *out;
    const profile_table *table;
    const struct classic_style *style;
    bool shows_images, shows_applications;
    int address_digits;
    struct profile_amount *running; /* for each column */
};

static bool some_column_has_two_applications(const profile_table *table)
{
    for (unsigned column = 0; column < table->columns.all->len; column++) {
        const struct profile_image *first = NULL;
        for (unsigned i = 0; i < table->rows->len; i++) {
            const struct row *row = table->rows->pdata[i];
            if (profile_table_amount(table, row, column).samples == 0)
                continue;
            if (first != NULL && first != row->application)
                return true;
            first = row->application;
        }
    }
    return false;
}

static void write_headings(const struct listing *listing)
{
    FILE *out = listing->out;
    classic_heading(out, "", listing->table->profile, &listing->table->columns);

    if (listing->style->addresses)
        classic_field(out, "vma", VMA_WIDTH);
    for (unsigned i = 0; i < listing->table->columns.all->len; i++) {
        classic_field(out, "samples", SAMPLES_WIDTH);
        if (listing->style->accumulated)
            classic_field(out, "cum. samples", WIDE_SAMPLES_WIDTH);
        classic_field(out, "%", PERCENT_WIDTH);
        if (listing->style->accumulated)
            classic_field(out, "cum. %", WIDE_PERCENT_WIDTH);
        if (listing->table->is_inclusive) {
            classic_field(out, "incl. samples", WIDE_SAMPLES_WIDTH);
            classic_field(out, "incl. %", PERCENT_WIDTH);
        }
    }
    if (listing->shows_images)
        classic_field(out, "image name", NAME_WIDTH);
    if (listing->shows_applications)
        classic_field(out, "app name", NAME_WIDTH);
    classic_field(out, "symbol name", 0);
}

static void write_count(FILE *out, struct profile_amount amount, int width)
{
    fprintf(out, "%-*" PRIu64 " ", width - 1, amount.samples);
}

static void write_share(FILE *out, struct profile_amount amount, struct profile_amount total,
                        int width)
{
    fprintf(out, "%-*s ", width - 1,
            classic_percent(profile_percent(amount.weight, total.weight)).text);
}

static void write_cell(const struct listing *listing, const struct cell *cell, unsigned column)
{
    FILE *out = listing->out;
    struct profile_amount total = column_at(&listing->table->columns, column)->total;
    profile_amount_add(&listing->running[column], cell->self);

    write_count(out, cell->self, SAMPLES_WIDTH);
    if (listing->style->accumulated)
        write_count(out, listing->running[column], WIDE_SAMPLES_WIDTH);
    write_share(out, cell->self, total, PERCENT_WIDTH);
    if (listing->style->accumulated)
        write_share(out, listing->running[column], total, WIDE_PERCENT_WIDTH);
    if (listing->table->is_inclusive) {
        write_count(out, cell->inclusive, WIDE_SAMPLES_WIDTH);
        write_share(out, cell->inclusive, total, PERCENT_WIDTH);
    }
}

static void write_row(const struct listing *listing, const struct row *row)
{
    FILE *out = listing->out;
    if (listing->style->addresses)
        fprintf(out, "%0*" PRIx64 " ", listing->address_digits, row->function->elf_address);
    for (unsigned i = 0; i < listing->table->columns.all->len; i++)
        write_cell(listing, &row->cells[i], i);
    if (listing->shows_images)
        classic_field(out, classic_path(listing->style, row->image->recorded.path), NAME_WIDTH);
    if (listing->shows_applications)
        classic_field(out, classic_path(listing->style, row->application->recorded.path),
                      NAME_WIDTH);
    classic_field(out, profile_function_name(listing->table->profile, row->function), 0);
}

void render_symbol_list(FILE *out, const profile_table *table, const struct classic_style *style)
{
    g_autofree struct profile_amount *running =
        g_new0(struct profile_amount, table->columns.all->len);
    struct listing listing = {out, table, style, .address_digits = 8, .running = running};
    listing.shows_applications = some_column_has_two_applications(table);

    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (unsigned i = 0; i < table->rows->len; i++) {
        struct row *row = table->rows->pdata[i];
        if (!profile_table_row_reaches(table, row, style->threshold))
            continue;
        g_ptr_array_add(shown, row);
        listing.shows_images |= row->image != row->application;
        if (row->function->elf_address > UINT32_MAX)
            listing.address_digits = 16;
    }

    if (!style->no_header)
        write_headings(&listing);
    for (unsigned i = 0; i < shown->len; i++)
        write_row(&listing, shown->pdata[i]);
}
