#include "export/page_samples.h"

#include "base/error.h"
#include "export/page_heap.h"
#include "profile/difference.h"

#include <math.h>

enum { SLICES_MAX = 10000, SLICE_NS_MIN = 1000 * 1000 };

/* The setting of the page's switch under which an entry counts. */
enum internals { INTERNALS_EITHER, INTERNALS_SHOWN, INTERNALS_HIDDEN, INTERNALS_SETTINGS };

struct entry {
    uint32_t node, context, spot;
    uint16_t slice, more_slices;
    struct profile_amount amount;
    uint64_t period;
};

struct collector {
    const struct page_request *request;
    const page_tree *tree;
    const uint32_t *spots;
    GPtrArray *events;

    uint64_t start_ns, slice_ns;
    uint32_t slice_count; /* 0 if there is no timeline */

    json_t *processes, *threads, *contexts;
    idmap process_numbers, thread_numbers, context_numbers;
    GArray *entries;
};

/* The last instant of a record. One that ends with a slice has no part in the next. */
static uint64_t end_of(const struct profile_moment *moment)
{
    return moment->time_ns + MIN(MAX(moment->duration_ns, 1) - 1, UINT64_MAX - moment->time_ns);
}

/* Slices are 1, 2 or 5 times a power of ten long, so that the ends of a range are round. */
static void choose_slices(struct collector *collector)
{
    const struct profile *profile = collector->request->slice->profile;
    uint64_t start_ns = UINT64_MAX, last_ns = 0;
    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments) {
        start_ns = MIN(start_ns, moment->time_ns);
        last_ns = MAX(last_ns, end_of(moment));
    }

    /* A heap goes on changing after its last sample. */
    if (profile_slice_has_heap(collector->request->slice))
        last_ns = MAX(last_ns, profile_covered_time(profile).until_ns);
    if (start_ns == 0 || start_ns > last_ns || collector->request->base != NULL)
        return;

    uint64_t slice_ns = SLICE_NS_MIN;
    for (unsigned step = 0; (last_ns - start_ns) / slice_ns >= SLICES_MAX; step++)
        slice_ns = step % 3 == 1 ? slice_ns / 2 * 5 : slice_ns * 2;
    collector->start_ns = start_ns;
    collector->slice_ns = slice_ns;
    collector->slice_count = (uint32_t)((last_ns - start_ns) / slice_ns + 1);
}

static json_t *id(uint32_t value)
{
    return value != PROFILE_NO_ID ? number(value) : json_null();
}

static uint32_t process_number(struct collector *collector, const struct profile_process *process)
{
    uint32_t *known = idmap_slot(&collector->process_numbers, process->index, 0);
    if (*known == 0) {
        json_t *object = append_object(collector->processes);
        set(object, "pid", id(process->pid));
        set(object, "name", printable(page_tree_process_name(collector->tree, process)));
        *known = (uint32_t)json_array_size(collector->processes);
    }
    return *known - 1;
}

/* A thread that was renamed stays one thread, under the last name that was sampled. */
static uint32_t thread_number(struct collector *collector, const struct profile_thread *thread)
{
    uint32_t *known = idmap_slot(&collector->thread_numbers, thread->process->index, thread->tid);
    if (*known == 0) {
        json_t *object = append_object(collector->threads);
        set(object, "process", number(process_number(collector, thread->process)));
        set(object, "tid", id(thread->tid));
        *known = (uint32_t)json_array_size(collector->threads);
    }
    set(json_array_get(collector->threads, *known - 1), "name", printable(thread->comm));
    return *known - 1;
}

static uint32_t context_number(struct collector *collector, const struct profile_context *context,
                               uint32_t event, enum internals internals, bool is_base)
{
    uint32_t thread = is_base ? PROFILE_NO_ID : thread_number(collector, context->thread);

    /* The idle task runs, but stands for a CPU with nothing to do. */
    bool is_idle = context->thread->process->pid == 0;
    uint32_t activity = is_idle ? SESSION_STATES : context->state;
    uint32_t *known = idmap_slot(&collector->context_numbers, idmap_pair(thread, event),
                                 activity * INTERNALS_SETTINGS + internals);
    if (*known == 0) {
        json_t *object = append_object(collector->contexts);
        set(object, "event", number(event));
        set(object, "thread", id(thread));
        set(object, "activity", text(is_idle ? "idle" : profile_state_names[context->state]));
        set(object, "isBase", json_boolean(is_base));
        if (internals != INTERNALS_EITHER)
            set(object, "internals", json_boolean(internals == INTERNALS_SHOWN));
        *known = (uint32_t)json_array_size(collector->contexts);
    }
    return *known - 1;
}

/* Returns 0 if the tally has no entry for that setting. */
static uint32_t stack_for(const struct profile_tally *tally, enum internals internals)
{
    if (tally->stack_without_internals == 0)
        return internals == INTERNALS_EITHER ? tally->stack : 0;
    if (internals == INTERNALS_EITHER)
        return 0;
    return internals == INTERNALS_SHOWN ? tally->stack : tally->stack_without_internals;
}

/* An entry without its node, context and spot. */
static struct entry entry_of(const struct collector *collector, const struct profile_moment *moment,
                             const struct profile_tally *tally, unsigned event)
{
    struct entry entry = {
        .amount =
            {
                .samples = moment->amount.samples,
                .weight = moment->amount.weight,
                .allocations = moment->amount.allocations,
                .variance = moment->amount.variance,
                .joint_error = tally->amount.joint_error * (float)moment->amount.weight /
                               (float)MAX(tally->amount.weight, 1),
            },
        .period = ((const struct profile_event *)collector->events->pdata[event])->period,
    };
    if (collector->slice_count > 0) {
        entry.slice = (uint16_t)((moment->time_ns - collector->start_ns) / collector->slice_ns);
        uint64_t last = (end_of(moment) - collector->start_ns) / collector->slice_ns;
        entry.more_slices = entry.amount.samples > 1 ? (uint16_t)(last - entry.slice) : 0;
    }
    return entry;
}

/* `events` holds those of `slice` that the page shows, in its order. */
static void add_moments(struct collector *collector, const profile_slice *slice, GPtrArray *events)
{
    const struct profile *profile = slice->profile;
    bool is_base = slice != collector->request->slice;
    g_autofree const struct profile_tally **tallies = profile_tallies_by_serial(slice);

    /* For each context and each setting, 1 + the page's context. */
    g_autofree uint32_t *contexts =
        g_new0(uint32_t, (size_t)profile->contexts->len * INTERNALS_SETTINGS);

    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments) {
        const struct profile_tally *tally = tallies[moment->serial];
        const struct profile_context *context = tally ? profile_context(profile, tally) : NULL;
        unsigned event;
        if (tally == NULL || !g_ptr_array_find(events, context->event, &event))
            continue;

        struct entry entry = entry_of(collector, moment, tally, event);
        for (enum internals internals = 0; internals < INTERNALS_SETTINGS; internals++) {
            uint32_t stack = stack_for(tally, internals);
            if (stack == 0)
                continue;
            uint32_t *known = &contexts[(size_t)tally->context * INTERNALS_SETTINGS + internals];
            if (*known == 0)
                *known = context_number(collector, context, event, internals, is_base) + 1;

            entry.node =
                page_tree_node_of(collector->tree, slice, tally, internals == INTERNALS_HIDDEN);
            entry.context = *known - 1;
            entry.spot =
                is_base ? 0 : collector->spots[prefix_tree_node(&profile->stacks, stack).label];
            g_array_append_val(collector->entries, entry);
        }
    }
}

/* JSON has no infinity, so the largest number stands for it. */
static json_t *describe_terms(const profile_slice *earlier,
                              const struct profile_event *earlier_event, const profile_slice *later,
                              const struct profile_event *later_event)
{
    struct comparison_terms terms =
        profile_comparison_terms(earlier, earlier_event, later, later_event);
    struct verdict total = verdict_on(
        &terms, profile_total_change(&terms, earlier, earlier_event, later, later_event));
    double units = terms.later.units;
    json_t *object = json_object();
    set(object, "noise", json_real(terms.has_runs ? total.chance / MAX(total.before, 1) : 0));
    set(object, "baseScale", json_real(units / terms.earlier.units));
    set(object, "missing", json_real(MIN(terms.later.missing * units, G_MAXDOUBLE)));
    set(object, "baseMissing", json_real(MIN(terms.earlier.missing * units, G_MAXDOUBLE)));
    return object;
}

/* `described` has an object for each of the collector's events. */
static bool add_base(struct collector *collector, json_t *described, GError **error)
{
    const struct page_request *request = collector->request;
    g_autoptr(GPtrArray) events = profile_pair_events(request->slice, request->base, error);
    if (events == NULL)
        return false;
    add_moments(collector, request->base, events);
    for (unsigned i = 0; i < events->len; i++)
        set(json_array_get(described, i), "terms",
            describe_terms(request->base, events->pdata[i], request->slice,
                           collector->events->pdata[i]));
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->node, b->node) ?: COMPARE(a->context, b->context) ?: COMPARE(a->spot, b->spot)
               ?: COMPARE(a->slice, b->slice) ?: COMPARE(a->more_slices, b->more_slices);
}

static void merge_entries(GArray *entries)
{
    g_array_sort(entries, compare_entries);
    struct entry *all = (void *)entries->data;
    unsigned kept = 0;
    ARRAY_FOR_EACH (struct entry, entry, entries) {
        if (kept > 0 && compare_entries(&all[kept - 1], entry) == 0)
            profile_amount_add(&all[kept - 1].amount, entry->amount);
        else
            all[kept++] = *entry;
    }
    g_array_set_size(entries, kept);
}

/* Only a comparison and a heap need errors, and a column of zeros takes no room. */
static uint64_t error_to_write(const struct collector *collector, struct profile_amount amount,
                               double error)
{
    bool is_needed = collector->request->base != NULL || amount.allocations > 0;
    return is_needed ? (uint64_t)MIN(error, 0x1p52) : 0;
}

static void write_entries(const struct collector *collector, page_data *data)
{
    static const char *const names[] = {"nodeSteps",  "context", "spot",      "slice",
                                        "moreSlices", "samples", "oddWeight", "error",
                                        "jointError", "blocks"};
    const GArray *entries = collector->entries;
    g_autofree uint64_t *column = g_new(uint64_t, entries->len);

    for (size_t field = 0; field < G_N_ELEMENTS(names); field++) {
        size_t length = 0;
        ARRAY_FOR_EACH (struct entry, entry, entries) {
            struct profile_amount amount = entry->amount;
            const uint64_t values[G_N_ELEMENTS(names)] = {
                entry->node - (length > 0 ? entry[-1].node : 0),
                entry->context,
                entry->spot,
                entry->slice,
                entry->more_slices,
                amount.samples,
                amount.weight == amount.samples * entry->period ? 0 : amount.weight + 1,
                error_to_write(collector, amount, sqrtf(amount.variance)),
                error_to_write(collector, amount, amount.joint_error),
                profile_amount_blocks(amount),
            };
            column[length++] = values[field];
        }
        page_data_add_column(data, names[field], column, length);
    }
}

static json_t *describe_events(const struct profile *profile, const GPtrArray *events)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < events->len; i++) {
        const struct profile_event *event = events->pdata[i];
        json_t *object = append_object(array);
        set(object, "name", printable(event->recorded.name));
        set(object, "period", number(event->period));
        set(object, "unit", text(profile_unit_names[event->recorded.unit]));
        set(object, "isWall", json_boolean(profile_event_is_wall_time(profile, event)));
        set(object, "hasKernel", json_boolean(event->recorded.flags & EVENT_KERNEL));
        set(object, "hasUser", json_boolean(event->recorded.flags & EVENT_USER));
    }
    return array;
}

bool page_samples_write(const struct page_request *request, const page_tree *tree,
                        const uint32_t *spots, page_data *data, GError **error)
{
    g_autoptr(GPtrArray) events = profile_sampled_events(request->slice);
    if (events->len == 0)
        return fail(error, ERROR_MALFORMED, "every sample has a count of 0; record again");

    g_autoptr(GArray) entries = ARRAY_NEW(struct entry);
    struct collector collector = {
        .request = request, .tree = tree, .spots = spots, .events = events, .entries = entries};
    json_t *head = data->head;
    json_t *described = describe_events(request->slice->profile, events);
    set(head, "events", described);
    set(head, "processes", collector.processes = json_array());
    set(head, "threads", collector.threads = json_array());
    set(head, "contexts", collector.contexts = json_array());

    choose_slices(&collector);
    add_moments(&collector, request->slice, events);
    bool is_paired = request->base == NULL || add_base(&collector, described, error);
    idmap_clear(&collector.process_numbers);
    idmap_clear(&collector.thread_numbers);
    idmap_clear(&collector.context_numbers);
    if (!is_paired)
        return false;

    merge_entries(entries);
    write_entries(&collector, data);
    set(head, "sliceNs", number(collector.slice_ns));
    set(head, "sliceCount", number(collector.slice_count));
    struct session_window span = {
        .since_ns = collector.start_ns,
        .until_ns = collector.start_ns + collector.slice_count * collector.slice_ns,
    };
    set(head, "liveBytes", page_heap_curve(request->slice->profile, span));
    set(head, "entryCount", number(entries->len));
    return true;
}
