#include "render/gmon.h"

#include "base/error.h"
#include "profile/binaries.h"

enum { TAG_HISTOGRAM, TAG_ARC };
enum { VERSION = 1, HISTOGRAM_HEADER_SIZE = 41, HISTOGRAM_BYTES_MAX = 1 << 29 };

/* For a sample, only the first address is used. */
struct entry {
    uint64_t from, to, count;
};

struct gmon {
    GByteArray *bytes;
    bool is_narrow; /* addresses have 32 bits */
};

#define PUT(gmon, type, value) \
    g_byte_array_append((gmon)->bytes, (void *)&(type){(type)(value)}, sizeof(type))

static void put_address(struct gmon *gmon, uint64_t elf_address)
{
    if (gmon->is_narrow)
        PUT(gmon, uint32_t, elf_address);
    else
        PUT(gmon, uint64_t, elf_address);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

/* Sorts `entries`, and sums those that are alike. */
static GArray *sum_alike(GArray *entries)
{
    g_array_sort(entries, compare_entries);
    struct entry *all = (void *)entries->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        if (kept > 0 && compare_entries(&all[kept - 1], &all[i]) == 0)
            all[kept - 1].count += all[i].count;
        else
            all[kept++] = all[i];
    }
    return g_array_set_size(entries, kept);
}

static GArray *list_samples(const profile_table *table, double threshold)
{
    GArray *entries = ARRAY_NEW(struct entry);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, threshold);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        for (unsigned j = 0; j < row->details->len && row->function->size > 0; j++) {
            const struct row *detail = row->details->pdata[j];
            struct entry entry = {
                .from = profile_frame_address(detail->frame),
                .to = 0,
                .count = detail->cells[0].self.samples,
            };
            g_array_append_val(entries, entry);
        }
    }
    return sum_alike(entries);
}

/* A bin holds 16 bits. gprof sums histograms of one range, so what is over goes into another. */
static bool put_histograms(struct gmon *gmon, GArray *samples, GError **error)
{
    uint64_t bin_size = 8, low = UINT64_MAX, high = 0, most = 0;
    ARRAY_FOR_EACH (struct entry, sample, samples)
        bin_size = sample->from % 4 != 0 ? 2 : bin_size;
    ARRAY_FOR_EACH (struct entry, sample, samples) {
        sample->from -= sample->from % bin_size;
        low = MIN(low, sample->from);
        high = MAX(high, sample->from + bin_size);
    }
    sum_alike(samples);
    ARRAY_FOR_EACH (struct entry, sample, samples)
        most = MAX(most, sample->count);

    uint64_t bin_count = (high - MIN(low, high)) / bin_size;
    uint64_t histogram_count = most / UINT16_MAX + (most % UINT16_MAX != 0);
    double size = HISTOGRAM_HEADER_SIZE + (double)bin_count * sizeof(uint16_t);
    if (size * (double)histogram_count > HISTOGRAM_BYTES_MAX)
        return fail(error, ERROR_UNSUPPORTED,
                    "the histogram would be over 512 MiB; narrow it with --threshold");

    while (histogram_count-- > 0) {
        static const char dimension[16] = {'s', 'a', 'm', 'p', 'l', 'e', 's', [15] = '1'};
        g_autofree uint16_t *bins = g_new0(uint16_t, bin_count);
        ARRAY_FOR_EACH (struct entry, sample, samples) {
            uint16_t *bin = &bins[(sample->from - low) / bin_size];
            *bin = (uint16_t)MIN(sample->count, UINT16_MAX);
            sample->count -= *bin;
        }
        PUT(gmon, uint8_t, TAG_HISTOGRAM);
        put_address(gmon, low);
        put_address(gmon, high);
        PUT(gmon, uint32_t, bin_count);
        PUT(gmon, uint32_t, 1); /* samples to a sample */
        g_byte_array_append(gmon->bytes, (const void *)dimension, sizeof dimension);
        g_byte_array_append(gmon->bytes, (void *)bins, (unsigned)(bin_count * sizeof *bins));
    }
    return true;
}

static void put_arcs(struct gmon *gmon, const struct profile *profile,
                     const struct profile_image *image)
{
    g_autoptr(GArray) entries = ARRAY_NEW(struct entry);
    ARRAY_FOR_EACH (struct profile_arc, arc, profile->arcs) {
        const struct profile_frame *caller = profile_frame_at(profile, arc->caller);
        const struct profile_frame *callee = profile_frame_at(profile, arc->callee);
        struct entry entry = {
            .from = profile_frame_address(caller),
            .to = profile_frame_address(callee),
            .count = arc->amount.samples,
        };
        if (caller->image == image && callee->image == image)
            g_array_append_val(entries, entry);
    }

    sum_alike(entries);
    ARRAY_FOR_EACH (struct entry, entry, entries) {
        PUT(gmon, uint8_t, TAG_ARC);
        put_address(gmon, entry->from);
        put_address(gmon, entry->to);
        PUT(gmon, uint32_t, MIN(entry->count, UINT32_MAX));
    }
}

GBytes *render_gmon(const profile_table *table, const struct profile_image *image, double threshold,
                    GError **error)
{
    binary *code = profile_image_binary(image);
    if (code == NULL) {
        fail(error, ERROR_NOT_FOUND, "gprof needs %s as it was recorded, but %s",
             image->recorded.path, image->absence);
        return NULL;
    }

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct gmon gmon = {
        .bytes = bytes,
        .is_narrow = elf_file_facts(binary_file(code))->header.e_ident[EI_CLASS] == ELFCLASS32,
    };
    g_byte_array_append(bytes, (const void *)"gmon", strlen("gmon"));
    PUT(&gmon, uint32_t, VERSION);
    g_byte_array_append(bytes, (const uint8_t[12]){0}, 12);

    g_autoptr(GArray) samples = list_samples(table, threshold);
    if (!put_histograms(&gmon, samples, error))
        return NULL;
    put_arcs(&gmon, table->profile, image);
    return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}
