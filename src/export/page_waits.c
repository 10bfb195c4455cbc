#include "export/page_waits.h"

#include "base/excess.h"
#include "profile/longest.h"
#include "profile/wake_sources.h"
#include "profile/wakers.h"

/* A few threads that poll must not crowd out all the rest. */
enum { WAITS_MAX = 2000, WAITS_PER_THREAD_MAX = 100 };

/* Returns the labels of a stack, outermost first. */
static json_t *describe_stack(page_labels *labels, const struct profile *profile, uint32_t stack)
{
    json_t *array = json_array();
    STACK_FOR_EACH (at, profile, stack) {
        const struct profile_frame *frame = profile_stack_frame(profile, at);
        json_array_insert_new(array, 0, number(page_labels_function(labels, frame)));
    }
    return array;
}

static json_t *describe_waker(page_labels *labels, const struct profile *profile,
                              const struct profile_wait *wait)
{
    const struct profile_wakeup *wakeup = wait->wakeup;
    enum wake_source source = profile_wait_wake_source(profile, wait);
    bool is_thread = wakeup != NULL && source == WAKE_BY_THREAD;
    bool has_stack = is_thread || (wakeup != NULL && source == WAKE_BY_INTERRUPT);
    json_t *object = json_object();
    set(object, "name", printable(is_thread ? wakeup->comm : wake_source_label(source)));
    set(object, "tid", id_or_null(is_thread ? wakeup->tid : PROFILE_NO_ID));
    set(object, "stack", describe_stack(labels, profile, has_stack ? wakeup->stack : STACK_WHOLE));
    return object;
}

static json_t *describe_wait(const struct page_parts *parts, const struct stretch *stretch,
                             uint32_t thread)
{
    const profile_slice *slice = parts->request->slice;
    json_t *object = json_object(), *nodes = json_array();
    for (enum stack_variant variant = 0; variant < STACK_VARIANTS; variant++)
        json_array_append_new(
            nodes, number(page_tree_node_of(parts->tree, slice, stretch->wait.tally, variant)));
    set(object, "nodes", nodes);
    set(object, "thread", number(thread));
    set(object, "activity", text(profile_state_names[stretch->context->state]));
    set(object, "startNs", number(excess_of(stretch->span.since_ns, parts->time.span.since_ns)));
    set(object, "lengthNs", number(stretch_length_ns(stretch)));
    if (stretch->context->state == STATE_BLOCKED)
        set(object, "waker", describe_waker(parts->labels, slice->profile, &stretch->wait));
    return object;
}

static json_t *describe_idle_threads(const struct page_parts *parts)
{
    g_auto(idle_threads) idle = idle_threads_find(parts->request->slice);
    json_t *array = json_array();
    for (unsigned i = 0; i < idle.threads->len; i++)
        json_array_append_new(array,
                              number(page_threads_find(parts->threads, idle.threads->pdata[i])));
    return array;
}

json_t *page_waits(const struct page_parts *parts)
{
    const profile_slice *slice = parts->request->slice;
    if (!profile_has_states(slice->profile) || parts->time.slice_count == 0)
        return json_null();

    g_auto(longest_list) list =
        longest_list_of_waits(slice, idle_threads_none(slice->profile), UINT64_MAX);
    json_t *longest = json_array();
    g_auto(idmap) counts = {0};
    uint64_t left_out_ns = 0;
    ARRAY_FOR_EACH (const struct stretch, stretch, list.stretches) {
        uint32_t thread = page_threads_find(parts->threads, stretch->context->thread);
        if (thread == PROFILE_NO_ID)
            continue;
        uint32_t *count = idmap_slot(&counts, thread, 0);
        *count += 1;
        if (*count <= WAITS_PER_THREAD_MAX && json_array_size(longest) < WAITS_MAX)
            json_array_append_new(longest, describe_wait(parts, stretch, thread));
        else
            left_out_ns = MAX(left_out_ns, stretch_length_ns(stretch));
    }

    g_autoptr(GError) no_wakers = NULL;
    profile_check_wakeups(slice->profile, &no_wakers);
    json_t *object = json_object();
    set(object, "longest", longest);
    set(object, "leftOutNs", number(left_out_ns));
    set(object, "idleThreads", describe_idle_threads(parts));
    set(object, "noWakers", printable(no_wakers != NULL ? no_wakers->message : ""));
    return object;
}
