#include "export/page_facts.h"

#include "base/excess.h"
#include "export/page_data.h"
#include "profile/caveats.h"
#include "profile/heap_totals.h"
#include "profile/path_filter.h"
#include "profile/quality.h"

static void add_finding(json_t *findings, const char *cause, const char *remedy, uint64_t count)
{
    if (count == 0)
        return;
    json_t *object = append_object(findings);
    set(object, "cause", printable(cause));
    set(object, "remedy", printable(remedy));
    set(object, "count", number(count));
}

static void set_losses(json_t *facts, const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    const struct profile_recording *recording = profile_main_recording(slice);
    json_t *losses = json_array();
    for (enum session_loss_kind kind = 0; kind < SESSION_LOSS_KINDS; kind++) {
        struct advice advice = profile_advice_on_loss(recording, kind);
        add_finding(losses, advice.cause, advice.remedy, profile->losses[kind]);
    }
    set(facts, "losses", losses);
    set(facts, "lost", number(profile->losses[LOSS_SAMPLES]));
    set(facts, "loaded", number(profile->loaded_samples));
}

static void set_stacks(json_t *facts, const profile_slice *slice)
{
    const struct profile_recording *recording = profile_main_recording(slice);
    stack_counts counts = profile_count_stacks(slice);
    json_t *cuts = json_array();
    for (uint32_t root = STACK_WHOLE + 1; root < SESSION_STACK_ROOTS; root++) {
        struct advice advice = profile_advice_on_cut(recording, root);
        if (session_stack_is_cut(root))
            add_finding(cuts, advice.cause, advice.remedy, counts.by_root[root]);
    }
    set(facts, "cuts", cuts);
    set(facts, "samples", number(counts.samples));
    set(facts, "whole", number(counts.whole));
    set(facts, "unseen", number(counts.unseen));
    set(facts, "hasStacks", json_boolean(counts.with_stacks > 0));
}

static void set_names(json_t *facts, const profile_slice *slice)
{
    g_autoptr(GArray) nameless = profile_find_nameless(slice);
    json_t *images = json_array();
    uint64_t samples = 0;
    ARRAY_FOR_EACH (struct nameless_image, entry, nameless) {
        add_finding(images, entry->image->recorded.path, entry->remedy, entry->in_stacks);
        samples += entry->samples;
    }
    set(facts, "nameless", images);
    set(facts, "unnamed", number(samples));
}

static json_t *lines_of(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < texts->len; i++)
        json_array_append_new(array, printable(texts->pdata[i]));
    return array;
}

static json_t *list_notes(const profile_slice *slice)
{
    json_t *notes = lines_of(slice->profile->notes);
    g_autoptr(GPtrArray) events = profile_sampled_events(slice);
    for (unsigned i = 0; profile_selects_paths(slice->profile) && i < events->len; i++) {
        g_autofree char *selection = profile_describe_selection(slice->profile, events->pdata[i]);
        json_array_append_new(notes, printable(selection));
    }

    if (profile_slice_has_heap(slice)) {
        g_autofree struct profile_amount *sums = profile_sum_by_event(slice);
        g_autofree char *exited = profile_explain_exited_blocks(slice->profile, sums);
        if (exited != NULL)
            json_array_append_new(notes, printable(exited));
    }
    return notes;
}

/* Returns the id of the check in web/trust.js whose figure the caveat is about; or NULL. */
static const char *check_of(const struct caveat *caveat)
{
    if (caveat->class == CAVEAT_STACKS)
        return "stacks";
    if (caveat->class == CAVEAT_NAMES)
        return "names";
    if (g_str_equal(caveat->kind, "lost") || g_str_equal(caveat->kind, "throttled"))
        return "losses";
    return NULL;
}

static json_t *worrying_checks(const GArray *caveats, const struct profile_event *event)
{
    json_t *array = json_array();
    ARRAY_FOR_EACH (const struct caveat, caveat, caveats) {
        const char *check = check_of(caveat);
        if (caveat->event == event && check != NULL)
            json_array_append_new(array, text(check));
    }
    return array;
}

json_t *page_quality(const profile_slice *slice, const struct profile_event *event,
                     const GArray *caveats)
{
    g_auto(profile_slice) own = profile_slice_narrow(slice, (struct slice_filter){.event = event});
    json_t *quality = json_object();
    set(quality, "worries", worrying_checks(caveats, event));
    set_stacks(quality, &own);
    set_names(quality, &own);
    return quality;
}

/* The time between two recordings does not count. */
static uint64_t selected_length_ns(const struct profile *profile)
{
    uint64_t length_ns = 0;
    for (unsigned i = 0; i < profile->recordings->len; i++) {
        struct session_window part =
            profile_recording_selected_time(profile_recording_at(profile, i));
        length_ns += excess_of(part.until_ns, part.since_ns);
    }
    return length_ns;
}

json_t *page_facts(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    const struct session_run *run = &profile->run;
    struct session_window time = profile_covered_time(profile);
    g_autofree char *target = profile_describe_target(profile);
    g_autofree char *paths = profile_describe_paths(profile);
    g_autofree char *title =
        paths != NULL ? g_strdup_printf("%s (%s)", target, paths) : g_strdup(target);
    g_autofree char *start = time.since_ns != 0 ? profile_format_time(time.since_ns) : NULL;
    bool is_whole = session_window_is_all(profile->window) && profile->totals.wall_ns != 0;

    json_t *facts = json_object();
    set(facts, "target", printable(title));
    set(facts, "runs", number(profile->recordings->len));
    set(facts, "host", printable(run->host));
    set(facts, "kernel", printable(run->kernel));
    set(facts, "architecture", printable(run->architecture));
    set(facts, "cpu", printable(run->cpu_model));
    set(facts, "cpuCount", number(run->cpu_count));
    set(facts, "writer", printable(run->writer));
    set(facts, "start", printable(start ?: ""));
    set(facts, "wallNs", number(is_whole ? profile->totals.wall_ns : selected_length_ns(profile)));
    set(facts, "cpuNs",
        number(is_whole && run->target != TARGET_SYSTEM ? profile->totals.cpu_ns : 0));
    set(facts, "notes", list_notes(slice));
    set(facts, "warnings", lines_of(profile_warnings(profile)));
    set(facts, "unwinder", printable(run->unwinder));
    set_losses(facts, slice);
    return facts;
}
