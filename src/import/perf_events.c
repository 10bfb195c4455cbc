#include "import/perf_events.h"

#include "base/array.h"
#include "event/generic.h"

#include <inttypes.h>

static void clear_event(void *data)
{
    g_free((char *)((struct session_event *)data)->name);
}

/* perf's name has the terms and modifiers that it was given, as in cpu-clock/period=1000/u. */
static char *name_of(const struct perf_source *source, const struct generic_event *kind)
{
    const char *given = source->name ?: "";
    g_autofree char *bare = g_strndup(given, strcspn(given, "/:"));
    if (generic_event_find(bare) != NULL)
        return g_steal_pointer(&bare);
    if (*given != '\0' || kind != NULL)
        return g_strdup(*given != '\0' ? given : kind->name);
    return g_strdup_printf("event-%u-%" PRIx64, source->attr.type, (uint64_t)source->attr.config);
}

static struct session_event describe(const struct perf_source *source)
{
    const struct perf_event_attr *attr = &source->attr;
    const struct generic_event *kind = generic_event_with_code(attr->type, attr->config);
    return (struct session_event){
        .name = name_of(source, kind),
        .description = kind != NULL ? kind->description : "Recorded by perf",
        .unit_mask_description = "No unit mask",
        .period = attr->freq ? 0 : attr->sample_period,
        .frequency_hz = attr->freq ? attr->sample_freq : 0,
        .flags = (attr->exclude_kernel ? 0 : EVENT_KERNEL) | (attr->exclude_user ? 0 : EVENT_USER) |
                 (attr->sample_period == 0 ? EVENT_READ : 0),
        .unit = kind != NULL && (kind->traits & TRAIT_CLOCK) != 0 ? UNIT_NANOSECONDS : UNIT_EVENTS,
    };
}

GArray *perf_events_declare(const struct perf_facts *facts, perf_decoder *decoder)
{
    GArray *events = ARRAY_NEW(struct session_event);
    g_array_set_clear_func(events, clear_event);

    ARRAY_FOR_EACH (struct perf_source, source, facts->sources) {
        bool is_dummy =
            source->attr.type == PERF_TYPE_SOFTWARE && source->attr.config == PERF_COUNT_SW_DUMMY;
        if (!is_dummy) {
            struct session_event event = describe(source);
            g_array_append_val(events, event);
        }
        unsigned handle =
            perf_decoder_add_event(decoder, &source->attr, is_dummy ? 0 : events->len);
        ARRAY_FOR_EACH (uint64_t, id, source->ids)
            perf_decoder_add_id(decoder, handle, *id);
    }
    return events;
}
