#include "profile/settling.h"

uint32_t profile_intern_frame(idmap *numbers, GArray *frames, const struct profile_frame *frame)
{
    return idmap_intern(numbers, frame->file_offset, frame->image->index << 1 | frame->is_return,
                        frames, frame);
}

void profile_merge_equal_frames(struct profile *profile)
{
    g_auto(idmap) numbers = {0};
    g_autoptr(GArray) frames = profile->frames;
    g_autofree uint32_t *new_frames = g_new(uint32_t, frames->len);
    profile->frames = ARRAY_NEW(struct profile_frame);
    for (unsigned i = 0; i < frames->len; i++)
        new_frames[i] = profile_intern_frame(&numbers, profile->frames,
                                             &g_array_index(frames, struct profile_frame, i));

    g_auto(prefix_tree) stacks = profile->stacks;
    g_autofree uint32_t *new_stacks = g_new(uint32_t, stacks.nodes->len);
    profile->stacks = prefix_tree_make(SESSION_STACK_ROOTS);
    for (uint32_t i = 0; i < stacks.nodes->len; i++) {
        struct prefix_node node = prefix_tree_node(&stacks, i);
        new_stacks[i] = i < SESSION_STACK_ROOTS
                            ? i
                            : prefix_tree_child(&profile->stacks, new_stacks[node.parent],
                                                new_frames[node.label]);
    }

    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies)
        tally->stack = new_stacks[tally->stack];
    ARRAY_FOR_EACH (struct profile_arc, arc, profile->arcs) {
        arc->caller = new_frames[arc->caller];
        arc->callee = new_frames[arc->callee];
    }
}

static void settle_periods(struct profile *profile)
{
    g_autofree struct profile_amount *sums = profile_sum_by_event(profile);
    for (unsigned i = 0; i < profile->events->len; i++) {
        struct profile_event *event = profile->events->pdata[i];
        if ((event->recorded.flags & EVENT_TIMER_MODE) == 0)
            event->period = event->recorded.period ?: sums[i].weight / MAX(sums[i].samples, 1);
    }
}

static void scale_multiplexed(struct profile *profile)
{
    for (unsigned i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = profile->events->pdata[i];
        if (event->missed_ns > 0)
            profile_warn(profile,
                         "%s was multiplexed, and had a counter %.0f%% of the time; its weights "
                         "are scaled up to all of it",
                         event->recorded.name, profile_event_coverage(event) * 100);
    }
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies)
        tally->amount.weight =
            profile_event_scale(profile_context(profile, tally)->event, tally->amount.weight);
    ARRAY_FOR_EACH (struct profile_arc, arc, profile->arcs)
        arc->amount.weight = profile_event_scale(profile_context_at(profile, arc->context)->event,
                                                 arc->amount.weight);
}

void profile_settle_weights(struct profile *profile)
{
    settle_periods(profile);
    scale_multiplexed(profile);
}
