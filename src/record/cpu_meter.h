/* The CPU time that some running processes use from now on, by their own clocks. Anyone may read
 * those, but only until the process has been waited for. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct cpu_meter cpu_meter;

/* `pids` is a GArray of uint32_t. */
cpu_meter *cpu_meter_new(const GArray *pids);

/* Accepts NULL. */
void cpu_meter_free(cpu_meter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cpu_meter, cpu_meter_free)

/* Reads the clocks, and returns the total. A process that is gone counts as it did at the last call
 * before, so call it often. */
uint64_t cpu_meter_read(cpu_meter *self);
