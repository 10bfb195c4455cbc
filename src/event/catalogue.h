/* The events that can be named. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum event_traits {
    TRAIT_CLOCK = 1 << 0,       /* counts nanoseconds */
    TRAIT_CYCLES = 1 << 1,      /* the timer can stand in for it */
    TRAIT_KERNEL_ONLY = 1 << 2, /* only ever happens in the kernel */
};

struct event_kind {
    const char *name, *description;
    uint32_t type; /* as in perf_event_attr */
    unsigned traits;
    uint64_t config;
};

/* Returns the event of that name, or NULL. */
const struct event_kind *event_catalogue_find(const char *name);

/* Returns the event that has these numbers, under its usual name; or NULL. */
const struct event_kind *event_catalogue_find_code(uint32_t type, uint64_t config);

/* Returns a short list of names for an error message. */
const char *event_catalogue_examples(void);
