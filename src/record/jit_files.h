/* What must be learnt of generated code while its process lives: where its names will be written,
 * and what the code looks like. */
#pragma once

#include "track/task_event.h"

/* Each fills in `event` from `cause`, a TASK_MAP, and returns the text that it points to. If the
 * file cannot be had, the descriptor is -1 and the text says why. */
char *jit_files_open_dump(const struct task_event *cause, struct task_event *event);
char *jit_files_open_directory(const struct task_event *cause, struct task_event *event);
char *jit_files_open_memory(const struct task_event *cause, struct task_event *event);

/* Reads the start of an anonymous mapping. */
bool jit_files_read_excerpt(const struct task_event *mapped, uint8_t excerpt[TASK_EXCERPT_SIZE]);
