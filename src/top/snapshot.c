#include "top/snapshot.h"

#include "base/timespan.h"
#include "profile/caveats.h"
#include "profile/path_filter.h"

#include <inttypes.h>

static char *summarise(const snapshot *self)
{
    const struct profile *profile = self->profile;
    const struct profile_event *event = profile->events->pdata[0];
    uint64_t weight = profile_slice_total(&self->busy).weight;
    uint64_t length_ns = MAX(profile->window.until_ns - profile->window.since_ns, 1);

    GString *line = g_string_new(NULL);
    g_string_append_printf(line, "%" PRIu64 " samples of %s in %.1f s", self->samples,
                           event->recorded.name, ns_to_seconds(length_ns));
    if (profile_event_is_time(event))
        g_string_append_printf(line, ", %.0f%% CPU", profile_percent(weight, length_ns));
    if (profile->losses[LOSS_SAMPLES] > 0)
        g_string_append_printf(line, ", %" PRIu64 " lost", profile->losses[LOSS_SAMPLES]);

    /* The count of samples and the rows' names show the other caveats for themselves. */
    g_autoptr(GArray) caveats = profile_judge(&self->busy, NULL);
    ARRAY_FOR_EACH (struct caveat, caveat, caveats) {
        if (caveat->class != CAVEAT_ROUGH && caveat->class != CAVEAT_NAMES)
            g_string_append_printf(line, ", %.1f%% %s", caveat->percent, caveat->kind);
    }
    g_autofree char *target = profile_describe_target(profile);
    g_autofree char *paths = profile_describe_paths(profile);
    g_string_append_printf(line, "; %s%s%s", paths ?: "", paths != NULL ? " in " : "", target);
    return g_string_free(line, FALSE);
}

snapshot *snapshot_take(live *source, uint64_t since_unix_ns, GError **error)
{
    const struct profile *profile = live_read(source, since_unix_ns, error);
    if (profile == NULL)
        return NULL;

    snapshot *self = g_new(snapshot, 1);
    *self = (snapshot){
        .profile = profile,
        .busy = profile_slice_narrow(&profile->selected, (struct slice_filter){.drops_idle = true}),
    };
    self->samples = profile_slice_total(&self->busy).samples;
    self->summary = summarise(self);
    return self;
}

void snapshot_free(snapshot *self)
{
    if (self == NULL)
        return;
    profile_slice_clear(&self->busy);
    profile_free(self->profile);
    g_free(self->summary);
    g_free(self);
}
