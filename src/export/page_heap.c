#include "export/page_heap.h"

#include "base/json_values.h"
#include "profile/heap_totals.h"

enum { POINTS = 400 };

static uint64_t highest_in(const struct profile *profile, struct session_window part)
{
    uint64_t highest = 0;
    for (unsigned i = 0; i < profile->recordings->len; i++) {
        const struct profile_recording *recording = profile_recording_at(profile, i);
        if (part.since_ns <= recording->span.until_ns)
            highest = MAX(highest,
                          heap_curve_highest(&recording->heap.curve, part.since_ns, part.until_ns));
    }
    return highest;
}

json_t *page_heap_curve(const struct profile *profile, struct session_window span)
{
    json_t *points = json_array();
    g_autoptr(GPtrArray) events = profile_heap_events(profile);
    uint64_t step_ns = (span.until_ns - span.since_ns) / POINTS;
    for (unsigned i = 0; i < POINTS && events->len > 0 && step_ns > 0; i++) {
        uint64_t since_ns = span.since_ns + i * step_ns;
        struct session_window part = {.since_ns = since_ns, .until_ns = since_ns + step_ns};
        json_array_append_new(points, number(highest_in(profile, part)));
    }
    return points;
}
