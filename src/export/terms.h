/* What every export calls things, so that they all agree. */
#pragma once

#include "profile/profile.h"

/* The frame that stands for the missing callers of a cut stack. */
#define TERM_TRUNCATED "[truncated]"

/* "running", "runnable" or "blocked". */
const char *term_for_state(enum session_state state);

/* Whether the event samples threads that wait, too. */
bool event_is_wall_time(const struct profile *profile, const struct profile_event *event);

static inline bool event_is_time(const struct profile_event *event)
{
    return (event->recorded.flags & EVENT_NANOSECONDS) != 0;
}

/* Returns what was profiled: a command line, or the likes of "process 12". It is untrusted. */
char *term_for_target(const struct profile *profile);

/* The part of the recording that the profile covers; 0 and 0 if it has no times. */
struct session_window profile_covered_time(const struct profile *profile);
