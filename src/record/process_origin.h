/* When a running process started, and whose child it is, as /proc tells it. */
#pragma once

#include "record/task_filter.h"

/* A process_origin_finder. `clock` points to the struct record_clock of the events. */
bool process_origin_find(void *clock, uint32_t pid, struct process_origin *origin);
