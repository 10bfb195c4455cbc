/* How a recording went, and what it missed. */
#pragma once

#include "record/method.h"
#include "track/sequencer.h"

/* What only the recorder knows, once the sampler has stopped. */
struct outcome_facts {
    const struct method *method;
    const struct sampler_totals *totals;
    struct sequencer_counts seen;
    uint64_t limit_hz;  /* the kernel's, at the start */
    bool follows_tasks; /* and not whole CPUs */
    bool missed_a_cpu;
};

/* Notes each shortfall in `summary`, and in the session, which is not yet finished. */
void outcome_note_shortfalls(const struct outcome_facts *facts, segment_rotator *session,
                             struct recorder_summary *summary);

/* The part of the summary's CPU time that no sample stands for. `end` may be NULL. */
uint64_t outcome_unsampled_ns(const segment_rotator *session, const struct command_end *end,
                              const struct recorder_summary *summary);
