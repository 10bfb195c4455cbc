#include "record/outcome.h"

#include "event/machine.h"
#include "event/plan.h"

#include <inttypes.h>

static bool note_multiplexing(const struct outcome_facts *facts, segment_rotator *session)
{
    const GArray *events = facts->method->events;
    bool is_multiplexed = false;
    for (uint32_t number = 1; number <= events->len; number++) {
        const struct event_spec *event = &g_array_index(events, struct event_spec, number - 1);
        struct session_coverage coverage = {
            .event = number,
            .running_ns = facts->totals->running_ns[number],
            .enabled_ns = facts->totals->cpu_ns,
        };
        if ((event->kind.traits & TRAIT_HARDWARE) != 0 &&
            coverage.running_ns < coverage.enabled_ns / 100 * 99) {
            segment_rotator_add(
                session, &(struct session_record){.type = SESSION_COVERAGE, .coverage = coverage});
            is_multiplexed = true;
        }
    }
    return is_multiplexed;
}

/* Returns the new limit, or 0. */
static uint64_t note_lowered_limit(const struct outcome_facts *facts, segment_rotator *session)
{
    uint64_t limit_hz = event_rate_limit();
    if (limit_hz >= facts->limit_hz)
        return 0;
    g_autofree char *text = g_strdup_printf(
        "during the recording, kernel.perf_event_max_sample_rate was lowered to %" PRIu64
        " Hz, as happens when samples take too long; sample less often",
        limit_hz);
    segment_rotator_note(session, text);
    return limit_hz;
}

static void note_drivers_share(const struct sequencer_counts *counts, segment_rotator *session)
{
    if (counts->user_stacks == 0)
        return;
    g_autofree char *text = g_strdup_printf(
        "the driver finished %.2f%% of the user stacks in the kernel, and handed on the rest",
        100 * (double)counts->walked / (double)counts->user_stacks);
    segment_rotator_note(session, text);
}

/* Each thread that inherits a timer starts it afresh. */
static bool missed_short_tasks(const struct outcome_facts *facts, const segment_rotator *session)
{
    enum { NOTICEABLE_PERIODS = 50 };
    const struct event_spec *first = (void *)facts->method->events->data;
    const struct recording_counts *counts = segment_rotator_counts(session);
    uint64_t sampled_ns, cpu_ns = facts->totals->cpu_ns;
    return facts->follows_tasks && first->kernel && first->user &&
           segment_rotator_sampled_time(session, &sampled_ns) &&
           counts->losses[LOSS_SAMPLES] + counts->losses[LOSS_THROTTLED] == 0 &&
           sampled_ns < cpu_ns / 10 * 8 &&
           cpu_ns - sampled_ns > NOTICEABLE_PERIODS * first->period &&
           facts->seen.tasks * first->period > (cpu_ns - sampled_ns);
}

void outcome_note_shortfalls(const struct outcome_facts *facts, segment_rotator *session,
                             struct recorder_summary *summary)
{
    summary->is_multiplexed = note_multiplexing(facts, session);
    summary->lowered_limit_hz = note_lowered_limit(facts, session);
    summary->missed_short_tasks = missed_short_tasks(facts, session);
    if (facts->method->driver != NULL)
        note_drivers_share(&facts->seen, session);
    if (summary->missed_short_tasks)
        segment_rotator_note(session, RECORDER_SHORT_TASKS);
    if (facts->missed_a_cpu)
        segment_rotator_note(
            session,
            "a CPU that was added during the recording could not be sampled; record again");
}

uint64_t outcome_unsampled_ns(const segment_rotator *session, const struct command_end *end,
                              const struct recorder_summary *summary)
{
    uint64_t sampled_ns;
    if (segment_rotator_sampled_time(session, &sampled_ns))
        return summary->cpu_ns - MIN(sampled_ns, summary->cpu_ns);
    return end != NULL && !summary->sampled_kernel ? MIN(end->system_ns, summary->cpu_ns) : 0;
}
