#include "export/page_time.h"

#include "base/excess.h"

/* Short slices keep the order of a thread's samples. Where there are very many samples, longer
 * slices keep the page small and quick to load, as more samples are merged. */
enum { MANY_MOMENTS = 500000 };
static const struct slicing {
    uint64_t shortest_ns, count_max;
} for_few_moments = {.shortest_ns = NS_PER_MS, .count_max = 1000000},
  for_many_moments = {.shortest_ns = 5 * NS_PER_MS, .count_max = 60000};

/* The last instant of a record. One that ends with a slice has no part in the next. */
static uint64_t last_instant_of(const struct profile_moment *moment)
{
    return moment->time_ns + MIN(MAX(moment->duration_ns, 1) - 1, UINT64_MAX - moment->time_ns);
}

/* Slices are 1, 2 or 5 times a power of ten long, so that the ends of a range are round. */
static uint64_t choose_slice_ns(const struct profile *profile, uint64_t length_ns)
{
    uint64_t moments =
        (uint64_t)profile->moments->len * (profile->has_sources ? STACK_VARIANTS : 1);
    struct slicing limits = moments < MANY_MOMENTS ? for_few_moments : for_many_moments;
    uint64_t slice_ns = NS_PER_MS;
    for (unsigned step = 0;
         slice_ns < limits.shortest_ns || length_ns / slice_ns >= limits.count_max; step++)
        slice_ns = step % 3 == 1 ? slice_ns / 2 * 5 : slice_ns * 2;
    return slice_ns;
}

struct page_time page_time_choose(const struct page_request *request)
{
    const struct profile *profile = request->slice->profile;
    struct session_window span = profile_covered_time(profile);
    uint64_t last_ns = MAX(span.until_ns, span.since_ns + 1) - 1;
    bool has_times = span.since_ns != 0;
    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments) {
        has_times &= moment->time_ns != 0;
        last_ns = MAX(last_ns, last_instant_of(moment));
    }
    if (!has_times || request->base != NULL)
        return (struct page_time){0};

    uint64_t slice_ns = choose_slice_ns(profile, last_ns - span.since_ns);
    return (struct page_time){
        .span = span,
        .slice_ns = slice_ns,
        .slice_count = (uint32_t)((last_ns - span.since_ns) / slice_ns + 1),
    };
}

struct session_window page_time_span(const struct page_time *time)
{
    return (struct session_window){
        .since_ns = time->span.since_ns,
        .until_ns = time->span.since_ns + time->slice_count * time->slice_ns,
    };
}

struct slice_run page_time_slices_of(const struct page_time *time,
                                     const struct profile_moment *moment)
{
    if (time->slice_count == 0)
        return (struct slice_run){.first = 0, .last = 0};
    uint64_t start_ns = time->span.since_ns;
    return (struct slice_run){
        .first = (uint32_t)(excess_of(moment->time_ns, start_ns) / time->slice_ns),
        .last = (uint32_t)(excess_of(last_instant_of(moment), start_ns) / time->slice_ns),
    };
}

/* Returns how far the page starts into its one recording, as --since +TIME counts; or null. */
static json_t *describe_offset(const struct page_time *time, const struct profile *profile)
{
    if (profile->recordings->len != 1)
        return json_null();
    return number(excess_of(time->span.since_ns, profile_recording_at(profile, 0)->span.since_ns));
}

void page_time_write(const struct page_time *time, const struct profile *profile, json_t *head)
{
    uint64_t seconds = time->span.since_ns / NS_PER_SECOND;
    g_autoptr(GDateTime) start = g_date_time_new_from_unix_local((int64_t)seconds);

    /* A number in JavaScript is too short for a Unix time in nanoseconds. */
    json_t *clock = json_object();
    set(clock, "seconds", number(seconds));
    set(clock, "nanoseconds", number(time->span.since_ns % NS_PER_SECOND));
    set(clock, "zoneSeconds", json_integer(g_date_time_get_utc_offset(start) / G_TIME_SPAN_SECOND));
    set(clock, "isFromPerf", json_boolean(profile_recording_at(profile, 0)->is_from_perf));
    set(clock, "offsetNs", describe_offset(time, profile));
    set(clock, "lengthNs", number(time->span.until_ns - time->span.since_ns));
    set(head, "clock", clock);
    set(head, "sliceNs", number(time->slice_ns));
    set(head, "sliceCount", number(time->slice_count));
}
