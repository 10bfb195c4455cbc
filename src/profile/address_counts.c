#include "profile/address_counts.h"

static int compare_entries(const void *left, const void *right)
{
    const struct address_count *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

/* Sorts `entries`, and sums those that are alike. */
static GArray *sum_alike(GArray *entries)
{
    g_array_sort(entries, compare_entries);
    struct address_count *all = (void *)entries->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        if (kept > 0 && compare_entries(&all[kept - 1], &all[i]) == 0)
            all[kept - 1].count += all[i].count;
        else
            all[kept++] = all[i];
    }
    return g_array_set_size(entries, kept);
}

GArray *profile_count_addresses(const profile_table *table, double threshold)
{
    GArray *entries = ARRAY_NEW(struct address_count);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, threshold);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        for (unsigned j = 0; j < row->details->len && row->function->size > 0; j++) {
            const struct row *detail = row->details->pdata[j];
            struct address_count entry = {
                .from = profile_frame_address(detail->frame),
                .to = 0,
                .count = detail->cells[0].self.samples,
            };
            g_array_append_val(entries, entry);
        }
    }
    return sum_alike(entries);
}

GArray *profile_count_calls_within(const profile_slice *slice, const struct profile_image *image)
{
    GArray *entries = ARRAY_NEW(struct address_count);
    ARRAY_FOR_EACH (const struct profile_arc, arc, slice->arcs) {
        const struct profile_frame *caller = profile_frame_at(slice->profile, arc->caller);
        const struct profile_frame *callee = profile_frame_at(slice->profile, arc->callee);
        struct address_count entry = {
            .from = profile_frame_address(caller),
            .to = profile_frame_address(callee),
            .count = arc->amount.samples,
        };
        if (caller->image == image && callee->image == image)
            g_array_append_val(entries, entry);
    }
    return sum_alike(entries);
}

GArray *address_counts_in_bins(const GArray *samples, uint64_t bin_size)
{
    GArray *bins = ARRAY_NEW(struct address_count);
    ARRAY_FOR_EACH (const struct address_count, sample, samples) {
        struct address_count bin = {.from = sample->from - sample->from % bin_size,
                                    .count = sample->count};
        g_array_append_val(bins, bin);
    }
    return sum_alike(bins);
}
