#include "export/terms.h"

static enum code_kind kind_of(const struct profile_image *image)
{
    if (profile_image_is_kernel(image))
        return CODE_KERNEL;
    if (image->recorded.kind == IMAGE_JIT || image->recorded.kind == IMAGE_ANONYMOUS)
        return CODE_JIT;
    return image->recorded.kind == IMAGE_UNKNOWN ? CODE_OTHER : CODE_LIBRARY;
}

enum code_kind *profile_code_kinds(const struct profile *profile)
{
    enum code_kind *kinds = g_new(enum code_kind, profile->images->len);
    for (unsigned i = 0; i < profile->images->len; i++)
        kinds[i] = kind_of(profile->images->pdata[i]);

    for (unsigned i = 0; i < profile->processes->len; i++) {
        const struct profile_process *process = profile->processes->pdata[i];
        if (process->application != NULL && kinds[process->application->index] == CODE_LIBRARY)
            kinds[process->application->index] = CODE_USER;
    }
    return kinds;
}

GPtrArray *profile_sampled_events(const struct profile *profile)
{
    GPtrArray *events = g_ptr_array_new();
    g_autofree struct profile_amount *sums = profile_sum_by_event(profile);
    for (unsigned i = 0; i < profile->events->len; i++) {
        if (sums[i].samples > 0)
            g_ptr_array_add(events, profile->events->pdata[i]);
    }
    return events;
}

char *term_for_target(const struct profile *profile)
{
    const char *name = profile->run.target_name;
    switch (profile->run.target) {
    case TARGET_PROCESS:
        return g_strconcat("process ", name, NULL);
    case TARGET_SYSTEM:
        return g_strdup("the whole system");
    case TARGET_CGROUP:
        return g_strconcat("cgroup ", name, NULL);
    default:
        return g_strdup(*name != '\0' ? name : "an imported profile");
    }
}

struct session_window profile_covered_time(const struct profile *profile)
{
    uint64_t since_ns = MAX(profile->span.since_ns, profile->window.since_ns);
    uint64_t until_ns = MIN(profile->span.until_ns, profile->window.until_ns);
    return since_ns <= until_ns ? (struct session_window){since_ns, until_ns}
                                : (struct session_window){0, 0};
}

const struct profile_tally **profile_tallies_by_serial(const struct profile *profile)
{
    const struct profile_tally **tallies =
        g_new0(const struct profile_tally *, profile->serial_count);
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies)
        tallies[tally->serial] = tally;
    return tallies;
}

uint64_t event_scale(const struct profile_event *event, uint64_t weight)
{
    double coverage = profile_event_coverage(event);
    if (coverage <= 0 || coverage >= 1)
        return weight;
    return (uint64_t)MIN((double)weight / coverage, (double)INT64_MAX);
}
