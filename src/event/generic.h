/* The events that the kernel offers on any machine, under perf's names and OProfile's. */
#pragma once

#include "event/kind.h"

struct generic_event {
    const char *name, *description;
    uint32_t type; /* as in perf_event_attr */
    unsigned traits;
    uint64_t config;
};

/* Finds one by any of perf's names for it, or by OProfile's if it is cycles or instructions. Those
 * mean the same on every CPU. */
const struct generic_event *generic_event_find(const char *name);

/* Finds the nearest to one of OProfile's other common events, for a CPU that has no such name. */
const struct generic_event *generic_event_like(const char *name);

const struct generic_event *generic_event_with_code(uint32_t type, uint64_t config);

/* Appends all that generic_event_find() knows to a GArray of event_entry. */
void generic_events_list(GArray *entries);
