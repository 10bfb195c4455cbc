#include "export/page_events.h"

#include "base/error.h"
#include "export/page_facts.h"
#include "profile/caveats.h"
#include "profile/difference.h"

static const struct profile_event *find_like(const profile_slice *slice,
                                             const struct profile_event *event)
{
    g_autoptr(GPtrArray) candidates = profile_sampled_events(slice);
    for (unsigned i = 0; i < candidates->len; i++) {
        if (profile_events_count_the_same(event, candidates->pdata[i]))
            return candidates->pdata[i];
    }
    return NULL;
}

bool page_events_find(page_events *events, const struct page_request *request, GError **error)
{
    *events = (page_events){.later = profile_judged_events(request->slice)};
    g_autoptr(GPtrArray) sampled = profile_sampled_events(request->slice);
    if (sampled->len == 0)
        return fail(error, ERROR_MALFORMED, "every sample has a count of 0; record again");
    if (request->base == NULL)
        return true;

    events->earlier = profile_pair_events(request->slice, request->base, error);
    if (events->earlier == NULL)
        return false;
    for (unsigned i = sampled->len; i < events->later->len; i++)
        g_ptr_array_add(events->earlier, (void *)find_like(request->base, events->later->pdata[i]));
    return true;
}

void page_events_clear(page_events *events)
{
    g_clear_pointer(&events->later, g_ptr_array_unref);
    g_clear_pointer(&events->earlier, g_ptr_array_unref);
}

static json_t *describe_caveats(const GArray *caveats, const struct profile_event *event)
{
    json_t *array = json_array();
    ARRAY_FOR_EACH (const struct caveat, caveat, caveats) {
        if (caveat->event != event)
            continue;
        json_t *object = append_object(array);
        set(object, "kind", text(caveat->kind));
        set(object, "cause", printable(caveat->cause));
        set(object, "remedy", printable(caveat->remedy));
    }
    return array;
}

/* JSON has no infinity, so the largest number stands for it. */
static json_t *describe_terms(const profile_slice *earlier,
                              const struct profile_event *earlier_event, const profile_slice *later,
                              const struct profile_event *later_event)
{
    struct comparison_terms terms =
        profile_comparison_terms(earlier, earlier_event, later, later_event);
    struct verdict total = verdict_on(
        &terms, profile_total_change(&terms, earlier, earlier_event, later, later_event));
    double units = terms.later.units;
    json_t *object = json_object();
    set(object, "noise", json_real(terms.has_runs ? total.chance / MAX(total.before, 1) : 0));
    set(object, "baseScale", json_real(units / terms.earlier.units));
    set(object, "missing", json_real(MIN(terms.later.missing * units, G_MAXDOUBLE)));
    set(object, "baseMissing", json_real(MIN(terms.earlier.missing * units, G_MAXDOUBLE)));
    return object;
}

static json_t *describe_event(const struct profile *profile, const struct profile_event *event,
                              struct profile_amount total)
{
    json_t *object = json_object();
    set(object, "name", printable(event->recorded.name));
    set(object, "period", number(event->period));
    set(object, "spacingNs", number(profile_event_spacing_ns(event)));
    set(object, "unit", text(profile_unit_names[event->recorded.unit]));
    set(object, "isWall", json_boolean(profile_event_is_wall_time(profile, event)));
    set(object, "hasKernel", json_boolean(event->recorded.flags & EVENT_KERNEL));
    set(object, "hasUser", json_boolean(event->recorded.flags & EVENT_USER));
    set(object, "samples", number(total.samples));
    set(object, "weight", number(total.weight));
    set(object, "blocks", number(profile_amount_blocks(total)));
    return object;
}

json_t *page_events_describe(const page_events *events, const struct page_request *request)
{
    const profile_slice *slice = request->slice, *base = request->base;
    g_autofree struct profile_amount *totals = profile_sum_by_event(slice);
    g_autoptr(GArray) own_caveats = profile_judge(slice, NULL);
    g_autoptr(GArray) base_caveats = base != NULL ? profile_judge(base, NULL) : NULL;
    g_autoptr(GArray) all_caveats =
        base != NULL ? profile_judge(slice, base) : g_array_ref(own_caveats);

    json_t *array = json_array();
    for (unsigned i = 0; i < events->later->len; i++) {
        const struct profile_event *event = events->later->pdata[i];
        json_t *object = describe_event(slice->profile, event, totals[event->index]);
        json_array_append_new(array, object);
        set(object, "caveats", describe_caveats(all_caveats, event));
        set(object, "quality", page_quality(slice, event, own_caveats));

        const struct profile_event *earlier = base != NULL ? events->earlier->pdata[i] : NULL;
        if (earlier != NULL) {
            set(object, "baseQuality", page_quality(base, earlier, base_caveats));
            set(object, "terms", describe_terms(base, earlier, slice, event));
        }
    }
    return array;
}
