/* Event specifications: name[:count[:unitmask[:kernel[:user]]]]. Parsing asks the machine nothing.
 */
#pragma once

#include "event/catalogue.h"

#include <glib.h>

#define EVENTS_MAX 24

struct event_spec {
    const struct event_kind *kind;
    uint64_t period;       /* events per sample, or 0 to sample... */
    uint64_t frequency_hz; /* ...at this rate, which is filled in later */
    bool kernel, user;
};

/* Parses one specification. An empty field keeps its default. */
bool event_spec_parse(const char *text, struct event_spec *spec, GError **error);

/* Parses `count` comma-separated lists into a GArray of event_spec, without repeats. */
GArray *event_spec_parse_lists(const char *const *lists, size_t count, GError **error);

/* Appends `spec` unless the same is there already. */
void event_spec_add(GArray *specs, const struct event_spec *spec);
