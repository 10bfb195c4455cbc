#include "record/duplicate_filter.h"

#include "base/array.h"

struct chosen_source {
    uint32_t event, state, cpu_plus_one;
    uint64_t source_id;
};

struct duplicate_filter {
    GHashTable *threads; /* tid -> GArray of chosen_source */
};

duplicate_filter *duplicate_filter_new(void)
{
    duplicate_filter *self = g_new(duplicate_filter, 1);
    self->threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return self;
}

void duplicate_filter_free(duplicate_filter *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->threads);
    g_free(self);
}

bool duplicate_filter_rejects(duplicate_filter *self, const struct task_event *event)
{
    const struct task_sample *sample = &event->sample;
    if (event->type == TASK_EXIT)
        g_hash_table_remove(self->threads, GUINT_TO_POINTER(event->tid));
    if (event->type != TASK_SAMPLE || sample->source_id == 0)
        return false;

    GArray *chosen = g_hash_table_lookup(self->threads, GUINT_TO_POINTER(event->tid));
    if (chosen == NULL) {
        chosen = ARRAY_NEW(struct chosen_source);
        g_hash_table_insert(self->threads, GUINT_TO_POINTER(event->tid), chosen);
    }
    ARRAY_FOR_EACH (struct chosen_source, source, chosen) {
        if (source->event == sample->event && source->state == sample->state &&
            source->cpu_plus_one == sample->cpu_plus_one)
            return source->source_id != sample->source_id;
    }

    struct chosen_source first = {
        .event = sample->event,
        .state = sample->state,
        .cpu_plus_one = sample->cpu_plus_one,
        .source_id = sample->source_id,
    };
    g_array_append_val(chosen, first);
    return false;
}
