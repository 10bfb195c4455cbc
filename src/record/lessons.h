/* Teaches the driver what it has missed, and has it forget what is no longer so.
 *
 * It learns a process's mappings at that process's first sample, and rules a block at a time: for
 * the address that it stopped at, and for every frame of a stack that it handed on. */
#pragma once

#include "record/clock.h"
#include "record/driver.h"
#include "track/tracker.h"

typedef struct lessons lessons;

/* Both are borrowed. With `is_unhurried`, a block is taught only once it has been missed often
 * enough to repay that. */
lessons *lessons_new(driver *pupil, tracker *source, struct record_clock clock, bool is_unhurried);
void lessons_free(lessons *self);

/* Call it on the tracker's thread, with each event that the tracker has just applied. */
void lessons_observe(lessons *self, const struct task_event *event);
