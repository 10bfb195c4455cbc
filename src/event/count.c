#include "event/count.h"

#include "base/array.h"

bool count_row_is_available(const struct count_row *row)
{
    return row->spec->obstacle == NULL && (row->count.running_ns > 0 || row->count.enabled_ns == 0);
}

double count_percent(struct count count)
{
    return count.enabled_ns > 0
               ? MIN(100.0 * (double)count.running_ns / (double)count.enabled_ns, 100)
               : 0;
}

bool count_is_scaled(struct count count)
{
    return count.running_ns > 0 && count_percent(count) < 99;
}

uint64_t count_estimate(struct count count)
{
    return count_is_scaled(count)
               ? (uint64_t)((double)count.value * 100 / count_percent(count) + 0.5)
               : count.value;
}

static const struct pair {
    const char *part, *whole, *name;
} pairs[] = {
    {"instructions", "cycles", "instructions per cycle"},
    {"stalled-cycles-frontend", "cycles", "cycles stalled in issue"},
    {"stalled-cycles-backend", "cycles", "cycles stalled in retirement"},
    {"branch-misses", "branches", "branch miss rate"},
    {"cache-misses", "cache-references", "cache miss rate"},
    {"L1-dcache-load-misses", "L1-dcache-loads", "L1 data load miss rate"},
    {"L1-icache-load-misses", "L1-icache-loads", "L1 instruction miss rate"},
    {"LLC-load-misses", "LLC-loads", "last level load miss rate"},
    {"dTLB-load-misses", "dTLB-loads", "data TLB miss rate"},
    {"iTLB-load-misses", "iTLB-loads", "instruction TLB miss rate"},
};

static const struct count_row *find_whole(const GArray *rows, const struct count_row *part,
                                          const char *generic)
{
    ARRAY_FOR_EACH (struct count_row, row, rows) {
        const struct event_spec *spec = row->spec;
        if (row->unit == part->unit && g_strcmp0(spec->kind.generic, generic) == 0 &&
            spec->kernel == part->spec->kernel && spec->user == part->spec->user &&
            row->count.value > 0)
            return row;
    }
    return NULL;
}

GArray *count_ratios(const GArray *rows)
{
    GArray *ratios = ARRAY_NEW(struct count_ratio);
    ARRAY_FOR_EACH (struct count_row, row, rows) {
        for (const struct pair *pair = pairs; pair < pairs + G_N_ELEMENTS(pairs); pair++) {
            bool is_part =
                g_strcmp0(row->spec->kind.generic, pair->part) == 0 && count_row_is_available(row);
            const struct count_row *whole = is_part ? find_whole(rows, row, pair->whole) : NULL;
            if (whole == NULL)
                continue;
            struct count_ratio ratio = {
                .name = pair->name,
                .unit = row->unit,
                .value = (double)count_estimate(row->count) / (double)count_estimate(whole->count),
                .is_percent = pair != pairs,
            };
            ratio.value *= ratio.is_percent ? 100 : 1;
            g_array_append_val(ratios, ratio);
        }
    }
    return ratios;
}
