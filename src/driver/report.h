/* Turns what the driver sends into task events. */
#pragma once

#include "driver/abi.h"
#include "track/task_event.h"

/* Gives `sample` the frames in `report`, which it then points into. */
static inline void driver_report_frames(const struct driver_report *report,
                                        struct task_sample *sample)
{
    static const enum session_stack_root roots[] = {
        [DRIVER_WHOLE] = STACK_WHOLE,
        [DRIVER_MISSED] = STACK_CUT_COPY_FULL,
        [DRIVER_GAVE_UP] = STACK_CUT_NO_RULE,
        [DRIVER_TOO_DEEP] = STACK_CUT_TOO_DEEP,
    };
    G_STATIC_ASSERT(DRIVER_EXACT == TASK_WALKED_EXACT);
    sample->walked = (struct task_walk){
        .addresses = (const void *)report->frames,
        .count = report->frame_count,
        .root = roots[report->end],
        .as_of_ns = report->as_of_ns,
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
