/* Event specifications: name[:count[:unitmask[:kernel[:user]]]], or without the count for counting.
 * Parsing opens no event. */
#pragma once

#include "event/catalogue.h"

#define EVENTS_MAX 24

enum event_syntax { SYNTAX_SAMPLING, SYNTAX_COUNTING };

/* Its strings are interned. */
struct event_spec {
    struct event_kind kind;
    uint64_t period;       /* events per sample, or 0 to sample... */
    uint64_t frequency_hz; /* ...at this rate, which is filled in later */
    bool kernel, user;
    unsigned precision; /* as precise_ip in perf_event_attr */

    const char *text, *mask; /* as given; the mask may be NULL */
    bool has_modes;          /* they were given */
    const char *obstacle;    /* why the name could not even be looked up; or NULL */
};

/* Parses one specification. An empty field keeps its default, and perf's :u or :k may end it. */
bool event_spec_parse(event_catalogue *catalogue, const char *text, enum event_syntax syntax,
                      struct event_spec *spec, GError **error);

/* Parses comma-separated `lists` into a GArray of event_spec, without repeats. */
GArray *event_spec_parse_lists(event_catalogue *catalogue, const GPtrArray *lists,
                               enum event_syntax syntax, GError **error);

/* A generic event, in both modes. */
struct event_spec event_spec_of(event_catalogue *catalogue, const char *name);

/* Appends `spec` unless the same is there already. Returns whether it was new. */
bool event_spec_add(GArray *specs, const struct event_spec *spec);
