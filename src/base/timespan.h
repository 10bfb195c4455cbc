/* Lengths of time and moments, as users write them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline double ns_to_seconds(uint64_t ns)
{
    return (double)ns / NS_PER_SECOND;
}

static inline uint64_t clock_now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

/* Parses a positive length such as 500ms, 90s, 1.5m, 2h or 1d. A bare number is seconds. */
bool timespan_parse(const char *text, uint64_t *length_ns, GError **error);

/* Parses two moments into Unix times; one that is NULL leaves its end open. A moment is a length
 * (so long before `now`), an ISO 8601 time, or HH:MM[:SS] for the most recent such time, unless
 * that would close the window before it opens: then it is today's. Times without a zone are in the
 * zone of `now`. The window may be empty. */
bool timespan_parse_window(const char *since, const char *until, GDateTime *now, uint64_t *since_ns,
                           uint64_t *until_ns, GError **error);
