/* Tallies that pprof could not tell apart are merged into one sample. Samples are then packed, and
 * any run of them that is too large for the reader is packed again as several. */
#include "export/pprof.h"

#include "export/gzip.h"
#include "export/pprof_message.h"
#include "export/terms.h"

struct sample {
    uint32_t path, labels;
    const struct profile_event *event;
    struct profile_amount amount;
};

struct exporter {
    struct profile *profile;
    const struct pprof_request *request;
    GPtrArray *events;
    GPtrArray *label_sets; /* each a GStrv of keys and values */
    prefix_tree paths; /* like the profile's stacks; without lines, one frame for each function */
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
    const struct profile *profile = exporter->profile;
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

/* Returns the path of each stack. A stack comes after its parent. */
static uint32_t *number_paths(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    g_autofree uint32_t *frame_of_function = g_new(uint32_t, profile->functions->len);
    for (uint32_t i = 0; i < profile->frames->len; i++)
        frame_of_function[profile_frame_at(profile, i)->function->index] = i;

    uint32_t *paths = g_new(uint32_t, profile->stacks.nodes->len);
    for (uint32_t i = 0; i < profile->stacks.nodes->len; i++) {
        if (i < SESSION_STACK_ROOTS) {
            paths[i] = session_stack_is_cut(i) ? STACK_CUT_TOO_DEEP : STACK_WHOLE;
            continue;
        }
        struct prefix_node node = prefix_tree_node(&profile->stacks, i);
        if (!exporter->request->has_lines)
            node.label = frame_of_function[profile_frame_at(profile, node.label)->function->index];
        paths[i] = prefix_tree_child(&exporter->paths, paths[node.parent], node.label);
    }
    return paths;
}

static void merge_tallies(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    g_autofree uint32_t *label_sets = number_label_sets(exporter);
    g_autofree uint32_t *paths = number_paths(exporter);
    g_auto(idmap) numbers = {0};

    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        struct sample blank = {
            .path = paths[tally->stack],
            .labels = label_sets[tally->context],
            .event = profile_context(profile, tally)->event,
        };
        if (exporter->request->event != NULL && blank.event != exporter->request->event)
            continue;
        uint32_t index = idmap_intern(&numbers, idmap_pair(blank.path, blank.labels),
                                      blank.event->index, exporter->samples, &blank);
        profile_amount_add(&g_array_index(exporter->samples, struct sample, index).amount,
                           tally->amount);
    }
}

static void list_frames(const struct exporter *exporter, uint32_t path, GArray *frames)
{
    unsigned depth_max = exporter->request->depth_max ?: UINT_MAX;
    g_array_set_size(frames, 0);
    while (path >= SESSION_STACK_ROOTS && frames->len < depth_max) {
        struct prefix_node node = prefix_tree_node(&exporter->paths, path);
        g_array_append_val(frames, node.label);
        path = node.parent;
    }

    if (path != STACK_WHOLE) {
        uint32_t mark = PROFILE_NO_ID;
        g_array_append_val(g_array_set_size(frames, MIN(frames->len, depth_max - 1)), mark);
    }
}

static GBytes *pack(const struct exporter *exporter, unsigned first, unsigned count)
{
    g_autoptr(pprof_message) message =
        pprof_message_new(exporter->profile, exporter->events, exporter->request->has_lines);
    g_autoptr(GArray) frames = ARRAY_NEW(uint32_t);

    for (unsigned i = first; i < first + count; i++) {
        const struct sample *sample = &g_array_index(exporter->samples, struct sample, i);
        list_frames(exporter, sample->path, frames);
        pprof_message_add(message, frames, exporter->label_sets->pdata[sample->labels],
                          sample->event, sample->amount);
    }
    return pprof_message_pack(message);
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

GPtrArray *export_pprof(struct profile *profile, const struct pprof_request *request)
{
    g_autoptr(GPtrArray) events =
        request->event != NULL ? g_ptr_array_new() : profile_sampled_events(profile);
    if (request->event != NULL)
        g_ptr_array_add(events, (void *)request->event);

    g_autoptr(GPtrArray) label_sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GArray) samples = ARRAY_NEW(struct sample);
    struct exporter exporter = {
        .profile = profile,
        .request = request,
        .events = events,
        .label_sets = label_sets,
        .paths = prefix_tree_make(SESSION_STACK_ROOTS),
        .samples = samples,
        .parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    merge_tallies(&exporter);
    pack_parts(&exporter);
    prefix_tree_clear(&exporter.paths);
    return exporter.parts;
}
