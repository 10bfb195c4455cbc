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

/* Parses a moment into Unix time: a length (so long before `now`), an ISO 8601 time, or HH:MM[:SS]
 * for the most recent such time. Times without a zone are in the zone of `now`. */
bool timespan_parse_moment(const char *text, GDateTime *now, uint64_t *unix_ns, GError **error);

/* If `text` is HH:MM[:SS], gives that time on the day of `now`, even if it is yet to come. */
void timespan_parse_today(const char *text, GDateTime *now, uint64_t *unix_ns);
