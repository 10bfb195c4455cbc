#include "profile/origins.h"

static void clear_origin(void *data)
{
    struct profile_origin *origin = data;
    g_array_unref(origin->serials);
    g_array_unref(origin->native_stacks);
}

void origins_begin(struct profile *profile, const char *session, const char *file, bool is_segment,
                   struct session_window window)
{
    struct profile_origin origin = {
        .session = profile_keep(profile, session),
        .file = profile_keep(profile, file),
        .is_segment = is_segment,
        .window = window,
        .serials = ARRAY_NEW(uint32_t),
        .native_stacks = ARRAY_NEW(struct profile_native_stack),
    };
    if (profile->origins == NULL) {
        profile->origins = ARRAY_NEW(struct profile_origin);
        g_array_set_clear_func(profile->origins, clear_origin);
    }
    g_array_append_val(profile->origins, origin);
}

static struct profile_origin *last_origin(const struct profile *profile)
{
    return &g_array_index(profile->origins, struct profile_origin, profile->origins->len - 1);
}

void origins_note_sample(struct profile *profile, uint32_t serial)
{
    if (profile->origins != NULL)
        g_array_append_val(last_origin(profile)->serials, serial);
}

void origins_note_native_stack(struct profile *profile, uint32_t serial, uint32_t stack)
{
    struct profile_native_stack native = {.serial = serial, .stack = stack};
    if (profile->origins != NULL && stack != 0)
        g_array_append_val(last_origin(profile)->native_stacks, native);
}

void origins_note_evidence(struct profile *profile, const struct profile_recording *recording)
{
    if (profile->origins != NULL)
        last_origin(profile)->evidence_of = recording;
}
