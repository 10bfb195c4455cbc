/* The driver: BPF programs that walk user stacks inside the kernel. This loads them; lessons.h
 * gives them their rules, and bpf/ has their source. Nothing is pinned, so all is gone with the
 * process. */
#pragma once

#include "record/driver_abi.h"
#include "track/kernel_oracle.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct driver driver;

/* With `watches`, it can look at waiting threads too. The error says why there can be no driver. */
driver *driver_new(bool watches, bool is_twinned, GError **error);
void driver_free(driver *self);

struct driver_arena *driver_arena(const driver *self);

/* It serves one thread at a time. */
struct kernel_oracle driver_oracle(driver *self);

/* Has it handle the samples of a perf event. False with errno. */
bool driver_attach(const driver *self, int event_fd);

/* `event_fd` is a PERF_COUNT_SW_BPF_OUTPUT event on `cpu`; `output` is DRIVER_SAMPLES or
 * DRIVER_SIDE_BAND. */
bool driver_set_output(const driver *self, int cpu, unsigned output, int event_fd);

/* With a `process` of NULL, forgets it. */
void driver_set_process(const driver *self, const struct driver_key *key,
                        const struct driver_process *process);

/* Returns a descriptor for looking at the threads of a process, or of all if `pid` is 0; or -1. */
int driver_watch(const driver *self, uint32_t pid);

/* Returns a descriptor from which one driver_sighting of each can be read; or -1. */
int driver_look(int watch_fd);
