/* What a recording asks of each perf event. */
#pragma once

#include "event/open.h"

enum stack_method {
    STACKS_NONE,
    STACKS_COPY,           /* the kernel copies the stack, and we unwind it */
    STACKS_FRAME_POINTERS, /* the kernel follows frame pointers */
    STACKS_DRIVER,         /* the driver walks it, and what it cannot is copied */
    STACKS_AUTO,           /* the best of those that work here */
};

/* For news of tasks and mappings, with each optional feature that this kernel has. */
struct perf_event_attr attr_for_news(void);

/* The others take those features from `news`. This one yields nothing until more is asked of it. */
struct perf_event_attr attr_for_records(const struct perf_event_attr *news);

struct perf_event_attr attr_for_samples(const struct perf_event_attr *news,
                                        const struct event_spec *spec, enum stack_method stacks,
                                        size_t copy_size);

/* For one of the driver's outputs. */
struct perf_event_attr attr_for_driver(const struct perf_event_attr *news, bool with_kernel_chain);
