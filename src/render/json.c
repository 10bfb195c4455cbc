#include "render/json.h"

#include "profile/quality.h"

#include <jansson.h>

enum { JSON_VERSION = 1 };

struct entry {
    const struct row *row;
    unsigned column;
    struct profile_amount rank;
};

/* Paths and names are bytes, and JSON is Unicode. */
static json_t *text(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string(valid);
}

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

static json_t *append_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

static json_t *texts(const GPtrArray *list)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < list->len; i++)
        json_array_append_new(array, text(list->pdata[i]));
    return array;
}

static json_t *events(const struct profile *profile)
{
    g_autofree struct profile_amount *sums = profile_sum_by_event(profile);
    json_t *array = json_array();

    for (unsigned i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = profile->events->pdata[i];
        uint64_t flags = event->recorded.flags;
        json_t *object = append_object(array);
        set(object, "name", text(event->recorded.name));
        set(object, "unit", text(flags & EVENT_NANOSECONDS ? "nanoseconds" : "events"));
        set(object, "period", number(event->period));
        set(object, "kernel", json_boolean(flags & EVENT_KERNEL));
        set(object, "user", json_boolean(flags & EVENT_USER));
        set(object, "samples", number(sums[i].samples));
        set(object, "weight", number(sums[i].weight));
    }
    return array;
}

static void add_row(json_t *array, const profile_table *table, const struct entry *entry)
{
    const struct row *row = entry->row;
    const struct cell *cell = &row->cells[entry->column];
    const struct column *column = column_at(&table->columns, entry->column);
    json_t *object = append_object(array);

    set(object, "event", text(column->event->recorded.name));
    set(object, "image", text(row->image->recorded.path));
    if (row->function != NULL)
        set(object, "symbol", text(profile_function_name(table->profile, row->function)));
    set(object, "samples", number(cell->self.samples));
    set(object, "weight", number(cell->self.weight));
    set(object, "percent", json_real(profile_percent(cell->self.weight, column->total.weight)));
    if (table->is_inclusive) {
        set(object, "inclusive_samples", number(cell->inclusive.samples));
        set(object, "inclusive_weight", number(cell->inclusive.weight));
        set(object, "inclusive_percent",
            json_real(profile_percent(cell->inclusive.weight, column->total.weight)));
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(b->rank.samples, a->rank.samples) ?: COMPARE(b->rank.weight, a->rank.weight);
}

static json_t *rows(const profile_table *table, double threshold)
{
    g_autoptr(GArray) entries = ARRAY_NEW(struct entry);
    for (unsigned i = 0; i < table->rows->len; i++) {
        for (unsigned column = 0; column < table->columns.all->len; column++) {
            const struct row *row = table->rows->pdata[i];
            struct entry entry = {row, column, profile_table_amount(table, row, column)};
            uint64_t total = column_at(&table->columns, column)->total.weight;
            if (entry.rank.samples > 0 && profile_percent(entry.rank.weight, total) >= threshold)
                g_array_append_val(entries, entry);
        }
    }
    g_array_sort(entries, compare_entries);

    json_t *array = json_array();
    ARRAY_FOR_EACH (struct entry, entry, entries)
        add_row(array, table, entry);
    return array;
}

static void add_advice(json_t *array, struct advice advice, uint64_t count)
{
    if (count == 0)
        return;
    json_t *object = append_object(array);
    set(object, "reason", text(advice.key));
    set(object, "count", number(count));
    set(object, "cause", text(advice.cause));
    set(object, "remedy", text(advice.remedy));
}

static json_t *stats(struct profile *profile, const stack_census *census)
{
    json_t *losses = json_array(), *cuts = json_array(), *images = json_array();
    for (enum session_loss_kind kind = 0; kind < SESSION_LOSS_KINDS; kind++)
        add_advice(losses, profile_advice_on_loss(kind), profile->losses[kind]);
    for (uint32_t root = STACK_WHOLE + 1; root < SESSION_STACK_ROOTS; root++)
        add_advice(cuts, profile_advice_on_cut(root), census->by_root[root]);

    g_autoptr(GArray) nameless = profile_find_nameless(profile);
    ARRAY_FOR_EACH (struct nameless_image, entry, nameless) {
        json_t *object = append_object(images);
        set(object, "image", text(entry->image->recorded.path));
        set(object, "samples", number(entry->samples));
        set(object, "inclusive_samples", number(entry->in_stacks));
        set(object, "remedy", text(entry->remedy));
    }

    json_t *object = json_object();
    set(object, "wall_ns", number(profile->totals.wall_ns));
    set(object, "cpu_ns", number(profile->totals.cpu_ns));
    set(object, "bytes", number(profile->stored_size));
    set(object, "unwinder", text(profile->run.unwinder));
    set(object, "notes", texts(profile->notes));
    set(object, "losses", losses);
    set(object, "truncations", cuts);
    set(object, "unnamed", images);
    return object;
}

void render_json(FILE *out, const profile_table *table, double threshold, bool has_stats)
{
    struct profile *profile = table->profile;
    stack_census census = profile_count_stacks(profile);

    json_auto_t *report = json_object();
    set(report, "version", number(JSON_VERSION));
    set(report, "samples", number(census.samples));
    set(report, "lost", number(profile->losses[LOSS_SAMPLES]));
    set(report, "truncated", number(census.truncated));
    set(report, "warnings", texts(profile->warnings));
    set(report, "events", events(profile));
    if (has_stats)
        set(report, "stats", stats(profile, &census));
    set(report, "rows", rows(table, threshold));

    /* Escaping all but ASCII keeps control characters from a terminal, too. */
    json_dumpf(report, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(8));
    fputc('\n', out);
}
