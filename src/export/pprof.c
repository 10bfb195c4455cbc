/* Tallies that pprof could not tell apart are merged into one sample. Samples are then packed, and
 * any run of them that is too large for the reader is packed again as several. */
#include "export/pprof.h"

#include "export/gzip.h"
#include "export/pprof_message.h"
#include "profile/call_tree.h"

struct sample {
    uint32_t node, labels;
    const struct profile_event *event;
    struct profile_amount amount;
};

struct exporter {
    const profile_slice *slice;
    const struct pprof_request *request;
    GPtrArray *events;
    GPtrArray *label_sets; /* each a GStrv of keys and values */
    dictionary *names;
    call_tree calls; /* each label is the number of a location, or PPROF_TRUNCATED */
    GArray *samples;
    GPtrArray *parts;
};

static void add_label(GPtrArray *labels, const char *key, const char *value)
{
    if (*value != '\0') {
        g_ptr_array_add(labels, g_strdup(key));
        g_ptr_array_add(labels, g_strdup(value));
    }
}

static void add_id(GPtrArray *labels, const char *key, uint32_t id)
{
    g_autofree char *digits = g_strdup_printf("%u", id);
    add_label(labels, key, id != PROFILE_NO_ID ? digits : "");
}

static GStrv labels_of(const struct pprof_request *request, const struct profile_context *context,
                       bool is_wall_time)
{
    GPtrArray *labels = g_ptr_array_new();
    if (request->labels & PPROF_COMM)
        add_label(labels, "comm", context->thread->comm);
    if (request->labels & PPROF_CGROUP)
        add_label(labels, "cgroup", context->thread->cgroup);
    if (request->labels & PPROF_IDS) {
        add_id(labels, "pid", context->thread->process->pid);
        add_id(labels, "tid", context->thread->tid);
    }
    if (is_wall_time)
        add_label(labels, "state", profile_state_names[context->state]);
    g_ptr_array_add(labels, NULL);
    return (GStrv)g_ptr_array_free(labels, FALSE);
}

static unsigned hash_labels(const void *labels)
{
    unsigned hash = 0;
    for (char *const *text = labels; *text != NULL; text++)
        hash = hash * 31 + g_str_hash(*text);
    return hash;
}

/* Returns the index in `label_sets` for each context. */
static uint32_t *number_label_sets(struct exporter *exporter)
{
    const struct profile *profile = exporter->slice->profile;
    g_autoptr(GHashTable) known = g_hash_table_new(hash_labels, (GEqualFunc)g_strv_equal);
    uint32_t *numbers = g_new(uint32_t, profile->contexts->len);
    for (uint32_t i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        g_auto(GStrv) labels = labels_of(exporter->request, context,
                                         profile_event_is_wall_time(profile, context->event));
        void *number;
        if (!g_hash_table_lookup_extended(known, labels, NULL, &number)) {
            number = GUINT_TO_POINTER(exporter->label_sets->len);
            g_hash_table_insert(known, labels, number);
            g_ptr_array_add(exporter->label_sets, g_steal_pointer(&labels));
        }
        numbers[i] = GPOINTER_TO_UINT(number);
    }
    return numbers;
}

static uint32_t add_location(void *tree, uint32_t parent,
                             const struct dictionary_location *location)
{
    return call_tree_child(tree, parent, location->number);
}

static void merge_tallies(struct exporter *exporter)
{
    const struct profile *profile = exporter->slice->profile;
    const struct profile_event *wanted = exporter->request->event;
    g_autofree uint32_t *label_sets = number_label_sets(exporter);
    g_autoptr(stack_adder) stacks =
        stack_adder_new(profile, exporter->names, add_location, &exporter->calls);
    uint32_t cut = call_tree_child(&exporter->calls, CALL_TREE_ROOT, PPROF_TRUNCATED);
    g_auto(idmap) numbers = {0};

    SLICE_FOR_EACH (tally, exporter->slice) {
        const struct profile_event *event = profile_context(profile, tally)->event;
        if ((wanted != NULL && event != wanted) || tally->amount.samples == 0)
            continue;
        bool is_cut = session_stack_is_cut(profile_stack_root(profile, tally->stack));
        struct sample blank = {
            .node = stack_adder_add(stacks, is_cut ? cut : CALL_TREE_ROOT, tally->stack),
            .labels = label_sets[tally->context],
            .event = event,
        };
        uint32_t index = idmap_intern(&numbers, idmap_pair(blank.node, blank.labels), event->index,
                                      exporter->samples, &blank);
        profile_amount_add(&g_array_index(exporter->samples, struct sample, index).amount,
                           tally->amount);
    }
}

static void list_locations(const struct exporter *exporter, uint32_t node, GArray *locations)
{
    unsigned depth_max = exporter->request->depth_max ?: UINT_MAX;
    g_array_set_size(locations, 0);
    while (node != CALL_TREE_ROOT && locations->len < depth_max) {
        struct prefix_node entry = call_tree_node(&exporter->calls, node);
        g_array_append_val(locations, entry.label);
        node = entry.parent;
    }
    if (node != CALL_TREE_ROOT)
        g_array_index(locations, uint32_t, locations->len - 1) = PPROF_TRUNCATED;
}

static GBytes *pack(const struct exporter *exporter, unsigned first, unsigned count)
{
    g_autoptr(pprof_message) message = pprof_message_new(
        exporter->slice, exporter->names, exporter->events, exporter->request->has_lines);
    g_autoptr(GArray) locations = ARRAY_NEW(uint32_t);

    for (unsigned i = first; i < first + count; i++) {
        const struct sample *sample = &g_array_index(exporter->samples, struct sample, i);
        list_locations(exporter, sample->node, locations);
        pprof_message_add(message, locations, exporter->label_sets->pdata[sample->labels],
                          sample->event, sample->amount);
    }
    struct session_window time = exporter->request->time;
    return pprof_message_pack(
        message, time.until_ns != 0 ? time : profile_covered_time(exporter->slice->profile));
}

static void pack_parts(struct exporter *exporter)
{
    const struct pprof_request *request = exporter->request;
    unsigned first = 0, count_max = UINT_MAX;
    do {
        unsigned count = MIN(count_max, exporter->samples->len - first);
        g_autoptr(GBytes) plain = pack(exporter, first, count);
        size_t size;
        const void *data = g_bytes_get_data(plain, &size);

        if (request->size_max != 0 && size > request->size_max && count > 1) {
            count_max = count / 2;
        } else {
            g_ptr_array_add(exporter->parts, gzip_compress(data, size));
            first += count;
        }
    } while (first < exporter->samples->len);
}

GPtrArray *export_pprof(const profile_slice *slice, const struct pprof_request *request)
{
    g_autoptr(GPtrArray) events =
        request->event != NULL ? g_ptr_array_new() : profile_sampled_events(slice);
    if (request->event != NULL)
        g_ptr_array_add(events, (void *)request->event);

    g_autoptr(GPtrArray) label_sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GArray) samples = ARRAY_NEW(struct sample);
    g_autoptr(dictionary) names =
        dictionary_new(slice, request->has_lines ? DETAIL_LINES : DETAIL_FUNCTIONS);
    struct exporter exporter = {
        .slice = slice,
        .request = request,
        .events = events,
        .label_sets = label_sets,
        .names = names,
        .calls = call_tree_make(),
        .samples = samples,
        .parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    merge_tallies(&exporter);
    pack_parts(&exporter);
    call_tree_clear(&exporter.calls);
    return exporter.parts;
}
