/* Turns what the driver sends into task events. */
#pragma once

#include "driver/abi.h"
#include "track/task_event.h"

/* Returns the notes in `report`, which it then points into. */
static inline struct task_notes driver_report_notes(const struct driver_report *report)
{
    static const enum capture captures[] = {
        [DRIVER_NO_CAPTURE] = CAPTURE_NONE,
        [DRIVER_CAPTURED] = CAPTURE_EXACT,
        [DRIVER_CAPTURE_FAILED] = CAPTURE_FAILED,
    };
    return (struct task_notes){
        .list = (const void *)(report->frames + report->frame_count),
        .count = report->note_count,
        .capture = captures[report->capture],
    };
}

/* Gives `sample` the frames and notes in `report`, which it then points into. */
static inline void driver_report_frames(const struct driver_report *report,
                                        struct task_sample *sample)
{
    static const enum session_stack_root roots[] = {
        [DRIVER_WHOLE] = STACK_WHOLE,         [DRIVER_MISSED] = STACK_CUT_COPY_FULL,
        [DRIVER_GAVE_UP] = STACK_CUT_NO_RULE, [DRIVER_TOO_DEEP] = STACK_CUT_TOO_DEEP,
        [DRIVER_FROZEN] = STACK_CUT_FROZEN,
    };
    G_STATIC_ASSERT(DRIVER_EXACT == TASK_WALKED_EXACT && DRIVER_OWNED == TASK_WALKED_OWNED);
    sample->notes = driver_report_notes(report);
    const void *after_notes = sample->notes.list + sample->notes.count;
    sample->walked = (struct task_walk){
        .addresses = (const void *)report->frames,
        .count = report->frame_count,
        .root = roots[report->end],
        .as_of_ns = report->as_of_ns,
        .knew_runtime = (report->flags & DRIVER_KNEW_RUNTIME) != 0,
        .stack_pointers = report->capture != DRIVER_NO_CAPTURE ? after_notes : NULL,
        .first_sp = report->first_sp,
    };
}

/* Returns what the driver lacked, for a report that ends in DRIVER_MISSED. */
static inline struct task_miss driver_report_miss(const struct driver_report *report)
{
    return (struct task_miss){
        .runtime_address = report->missed_address,
        .start_time = report->key.start_time,
        .tgid = report->key.tgid,
        .exec_id = report->key.exec_id,
        .knew_process = report->as_of_ns != 0,
    };
}
