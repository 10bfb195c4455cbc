/* What every export calls things, so that they all agree. */
#pragma once

#include "profile/profile.h"

/* The frame that stands for the missing callers of a cut stack. */
#define TERM_TRUNCATED "[truncated]"

/* Whose code a frame is, which decides its colour. web/profile.js knows these numbers. */
enum code_kind { CODE_USER, CODE_LIBRARY, CODE_KERNEL, CODE_JIT, CODE_OTHER, CODE_KINDS };

/* Returns the kind of each image, by its index. Free it with g_free(). */
enum code_kind *profile_code_kinds(const struct profile *profile);

static inline bool event_is_time(const struct profile_event *event)
{
    return (event->recorded.flags & EVENT_NANOSECONDS) != 0;
}

/* Whether it samples threads that wait, too. */
static inline bool event_is_wall_time(const struct profile *profile,
                                      const struct profile_event *event)
{
    return event_is_time(event) && profile_has_states(profile);
}

/* Returns the events that have samples. The array does not own them. */
GPtrArray *profile_sampled_events(const struct profile *profile);

/* Returns what was profiled: a command line, or the likes of "process 12". It is untrusted. */
char *term_for_target(const struct profile *profile);

/* The part of the recording that the profile covers; 0 and 0 if it has no times. */
struct session_window profile_covered_time(const struct profile *profile);

/* Returns the tally of each serial, or NULL if it was not selected. Free it with g_free(). */
const struct profile_tally **profile_tallies_by_serial(const struct profile *profile);

/* Scales up the weight of a moment as that of its tally was, if the event shared a counter. */
uint64_t event_scale(const struct profile_event *event, uint64_t weight);
