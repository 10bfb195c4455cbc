#include "record/duplicate_filter.h"

#include "base/array.h"

/* The two records of one switch are written directly after each other. */
enum { SAME_SWITCH_NS = 200000 };

struct last_switch {
    enum task_event_type type;
    uint64_t time_ns;
};

struct chosen_source {
    uint32_t event, state, cpu_plus_one;
    uint64_t source_id;
};

struct duplicate_filter {
    GHashTable *threads;  /* tid -> GArray of chosen_source */
    GHashTable *switches; /* tid -> last_switch */
};

duplicate_filter *duplicate_filter_new(void)
{
    duplicate_filter *self = g_new(duplicate_filter, 1);
    self->threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    self->switches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return self;
}

void duplicate_filter_free(duplicate_filter *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->threads);
    g_hash_table_unref(self->switches);
    g_free(self);
}

static bool repeats_switch(duplicate_filter *self, const struct task_event *event)
{
    struct last_switch *last = g_hash_table_lookup(self->switches, GUINT_TO_POINTER(event->tid));
    if (last == NULL) {
        last = g_new0(struct last_switch, 1);
        g_hash_table_insert(self->switches, GUINT_TO_POINTER(event->tid), last);
    }
    bool is_repeat = last->type == event->type && event->time_ns < last->time_ns + SAME_SWITCH_NS;
    *last = (struct last_switch){.type = event->type, .time_ns = event->time_ns};
    return is_repeat;
}

bool duplicate_filter_rejects(duplicate_filter *self, const struct task_event *event)
{
    const struct task_sample *sample = &event->sample;
    if (event->type == TASK_SWITCH_IN || event->type == TASK_SWITCH_OUT)
        return repeats_switch(self, event);
    if (event->type == TASK_EXIT) {
        g_hash_table_remove(self->threads, GUINT_TO_POINTER(event->tid));
        g_hash_table_remove(self->switches, GUINT_TO_POINTER(event->tid));
    }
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
