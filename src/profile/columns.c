#include "profile/columns.h"

#include "base/options.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

struct keyed_context {
    struct column column;
    uint32_t context;
    bool merges_masks, is_by_thread;
};

bool merging_parse(const char *list, unsigned *merging, GError **error)
{
    static const char *const names[] = {"cpu", "tid",     "tgid", "unitmask",
                                        "lib", "library", "all",  NULL};
    static const unsigned meanings[] = {
        MERGE_CPU,          MERGE_TID, MERGE_TGID | MERGE_TID, MERGE_UNIT_MASK, MERGE_APPLICATIONS,
        MERGE_APPLICATIONS, MERGE_ALL,
    };

    g_auto(GStrv) items = text_split_list(list);
    for (char **item = items; *item != NULL; item++) {
        int choice = options_choose("merge option", *item, names, error);
        if (choice < 0)
            return false;
        *merging |= meanings[choice];
    }
    return true;
}

static int compare_as_text(uint64_t a, uint64_t b)
{
    char left[24], right[24];
    g_snprintf(left, sizeof left, "%" PRIu64, a);
    g_snprintf(right, sizeof right, "%" PRIu64, b);
    return strcmp(left, right);
}

static int compare_events(const struct profile_event *a, const struct profile_event *b,
                          bool merges_masks)
{
    if (a == b)
        return 0;
    return COMPARE(profile_event_rank(a), profile_event_rank(b))
               ?: (merges_masks ? 0 : COMPARE(a->recorded.unit_mask, b->recorded.unit_mask))
               ?: strcmp(a->recorded.name, b->recorded.name)
               ?: compare_as_text(a->period, b->period)
               ?: COMPARE(a->recorded.flags, b->recorded.flags);
}

static int compare_keys(const void *left, const void *right)
{
    const struct keyed_context *key = left;
    const struct column *a = left, *b = right;
    int by_cpu = COMPARE(a->cpu, b->cpu),
        by_thread = COMPARE(a->tgid, b->tgid) ?: COMPARE(a->tid, b->tid);
    return (key->is_by_thread ? by_thread ?: by_cpu : by_cpu ?: by_thread)
               ?: compare_events(a->event, b->event, key->merges_masks);
}

static GArray *key_contexts(const profile_slice *slice, unsigned merging)
{
    const struct profile *profile = slice->profile;
    GArray *keys = ARRAY_NEW(struct keyed_context);
    g_autofree bool *is_keyed = g_new0(bool, profile->contexts->len);

    SLICE_FOR_EACH (tally, slice) {
        const struct profile_context *context = profile_context(profile, tally);
        struct keyed_context key = {
            .column.event = context->event,
            .column.cpu = merging & MERGE_CPU ? PROFILE_NO_ID : context->cpu,
            .column.tgid = merging & MERGE_TGID ? PROFILE_NO_ID : context->thread->process->pid,
            .column.tid = merging & MERGE_TID ? PROFILE_NO_ID : context->thread->tid,
            .context = tally->context,
            .merges_masks = (merging & MERGE_UNIT_MASK) != 0,
            .is_by_thread = (merging & THREADS_FIRST) != 0,
        };
        if (!is_keyed[tally->context])
            g_array_append_val(keys, key);
        is_keyed[tally->context] = true;
    }
    g_array_sort(keys, compare_keys);
    return keys;
}

static bool applications_vary(const profile_slice *slice, const column_set *columns,
                              unsigned merging)
{
    const struct profile *profile = slice->profile;
    g_autofree const char **paths = g_new0(const char *, columns->all->len);
    SLICE_FOR_EACH (tally, slice) {
        const struct profile_image *application =
            merging & MERGE_APPLICATIONS ? profile_stack_frame(profile, tally->stack)->image
                                         : profile_application(profile, tally);
        const char **path = &paths[columns->of_context[tally->context]];
        if (*path != NULL && *path != application->recorded.path)
            return true;
        *path = application->recorded.path;
    }
    return false;
}

column_set column_set_make(const profile_slice *slice, unsigned merging)
{
    const struct profile *profile = slice->profile;
    if ((profile->run.flags & RUN_SEPARATE_CPUS) == 0)
        merging |= MERGE_CPU;
    if ((profile->run.flags & RUN_SEPARATE_THREADS) == 0)
        merging |= MERGE_TID | MERGE_TGID;

    g_autoptr(GArray) keys = key_contexts(profile_slice_basis(slice), merging);
    const struct keyed_context *first = (void *)keys->data;
    column_set columns = {.all = ARRAY_NEW(struct column),
                          .of_context = g_new(uint32_t, profile->contexts->len)};
    for (unsigned i = 0; i < profile->contexts->len; i++)
        columns.of_context[i] = PROFILE_NO_ID;

    ARRAY_FOR_EACH (struct keyed_context, key, keys) {
        if (key == first || compare_keys(key, key - 1) != 0)
            g_array_append_val(columns.all, key->column);
        columns.of_context[key->context] = columns.all->len - 1;

        columns.events_vary |=
            compare_events(key->column.event, first->column.event, key->merges_masks) != 0;
        columns.cpus_vary |= key->column.cpu != first->column.cpu;
        columns.tgids_vary |= key->column.tgid != first->column.tgid;
        columns.tids_vary |= key->column.tid != first->column.tid;
    }
    columns.applications_vary = applications_vary(slice, &columns, merging);
    return columns;
}

void column_set_clear(column_set *columns)
{
    for (unsigned i = 0; columns->all != NULL && i < columns->all->len; i++)
        g_free(column_at(columns, i)->by_recording);
    g_clear_pointer(&columns->all, g_array_unref);
    g_clear_pointer(&columns->of_context, g_free);
}
