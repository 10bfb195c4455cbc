#include "render/gmon.h"

#include "base/error.h"

enum { TAG_HISTOGRAM, TAG_ARC };
enum { VERSION = 1, HISTOGRAM_HEADER_SIZE = 41, HISTOGRAM_BYTES_MAX = 1 << 29 };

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

/* A bin holds 16 bits. gprof sums histograms of one range, so what is over goes into another. */
static bool put_histograms(struct gmon *gmon, const GArray *by_address, GError **error)
{
    uint64_t bin_size = 8, low = UINT64_MAX, high = 0, most = 0;
    ARRAY_FOR_EACH (const struct address_count, sample, by_address)
        bin_size = sample->from % 4 != 0 ? 2 : bin_size;
    g_autoptr(GArray) samples = address_counts_in_bins(by_address, bin_size);
    ARRAY_FOR_EACH (const struct address_count, sample, samples) {
        low = MIN(low, sample->from);
        high = MAX(high, sample->from + bin_size);
        most = MAX(most, sample->count);
    }

    uint64_t bin_count = (high - MIN(low, high)) / bin_size;
    uint64_t histogram_count = most / UINT16_MAX + (most % UINT16_MAX != 0);
    double size = HISTOGRAM_HEADER_SIZE + (double)bin_count * sizeof(uint16_t);
    if (size * (double)histogram_count > HISTOGRAM_BYTES_MAX)
        return fail(error, ERROR_UNSUPPORTED,
                    "the histogram would be over 512 MiB; narrow it with --threshold");

    while (histogram_count-- > 0) {
        static const char dimension[16] = {'s', 'a', 'm', 'p', 'l', 'e', 's', [15] = '1'};
        g_autofree uint16_t *bins = g_new0(uint16_t, bin_count);
        ARRAY_FOR_EACH (struct address_count, sample, samples) {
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

static void put_arcs(struct gmon *gmon, const GArray *calls)
{
    ARRAY_FOR_EACH (const struct address_count, entry, calls) {
        PUT(gmon, uint8_t, TAG_ARC);
        put_address(gmon, entry->from);
        put_address(gmon, entry->to);
        PUT(gmon, uint32_t, MIN(entry->count, UINT32_MAX));
    }
}

GBytes *render_gmon(const GArray *samples, const GArray *calls, bool is_narrow, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct gmon gmon = {.bytes = bytes, .is_narrow = is_narrow};
    g_byte_array_append(bytes, (const void *)"gmon", strlen("gmon"));
    PUT(&gmon, uint32_t, VERSION);
    g_byte_array_append(bytes, (const uint8_t[12]){0}, 12);

    if (!put_histograms(&gmon, samples, error))
        return NULL;
    put_arcs(&gmon, calls);
    return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}
