#include "export/terms.h"

const char *term_for_state(enum session_state state)
{
    static const char *const names[SESSION_STATES] = {"running", "runnable", "blocked"};
    return names[state];
}

bool event_is_wall_time(const struct profile *profile, const struct profile_event *event)
{
    ARRAY_FOR_EACH (struct profile_context, context, profile->contexts) {
        if (context->event == event && context->state != STATE_RUNNING)
            return true;
    }
    return false;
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
