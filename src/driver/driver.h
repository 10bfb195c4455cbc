/* The driver: BPF programs that walk user stacks inside the kernel. This loads them, and bpf/
 * has their source. Their tables are described in abi.h. Nothing is pinned, so all is gone
 * with the process. */
#pragma once

#include "driver/abi.h"
#include "image/kernel_lookup.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct driver driver;

struct driver_options {
    bool watches; /* it can look at waiting threads too */
    bool reads_runtimes;
    bool is_twinned; /* see driver_settings */
};

/* Loads the driver. Returns NULL if there can be none, and `error` says why. */
driver *driver_new(struct driver_options options, GError **error);

/* Loads only as much as driver_kernel_lookup() needs, which is much quicker. No other function may
 * be given the result, except driver_free(). Returns NULL if the kernel refuses. */
driver *driver_new_for_names(void);

/* Accepts NULL. */
void driver_free(driver *self);

/* The memory that is shared with the driver. It stays mapped until driver_free(). */
struct driver_arena *driver_arena(const driver *self);

/* Returns a way to ask the kernel for its names. Only one thread at a time may use it. */
struct kernel_lookup driver_kernel_lookup(driver *self);

/* Has the driver handle the samples of a perf event. Returns false, with errno, if it cannot. */
bool driver_attach(const driver *self, int event_fd);

/* Gives the driver an event to write through. `event_fd` is a PERF_COUNT_SW_BPF_OUTPUT event on
 * `cpu`; `output` is DRIVER_SAMPLES or DRIVER_SIDE_BAND. */
bool driver_set_output(const driver *self, int cpu, unsigned output, int event_fd);

/* Tells the driver where the mappings of the process `key` are. A `process` of NULL removes its
 * entry. */
void driver_set_process(const driver *self, const struct driver_key *key,
                        const struct driver_process *process);

/* Tells the driver of the runtime of the process `key`. It crosses the runtime's code only once it
 * has next been given the process's mappings. */
void driver_set_runtime(const driver *self, const struct driver_key *key,
                        const struct runtime_layout *layout);

/* Returns a descriptor for looking at the threads of a process, or of all if `pid` is 0; or -1.
 * Unless `tid` is 0, it is for that one thread. */
int driver_watch(const driver *self, uint32_t pid, uint32_t tid);

/* Returns a descriptor from which a driver_sighting of each watched thread can be read; or -1. */
int driver_look(int watch_fd);

/* Has the driver take a sighting of each thread as it exits, if the kernel allows. Call it once. */
void driver_watch_exits(driver *self);

/* Gets the last such sighting that has the ID `tid`, which may be of an earlier thread. Returns
 * false if there is none. */
bool driver_find_exit(const driver *self, uint32_t tid, struct driver_sighting *sighting);

/* Has the driver note the wake-up of each thread that a look has found blocked. Call it once.
 * Returns false if the kernel refuses. */
bool driver_watch_wakes(driver *self);

/* Appends to `records` each driver_wake since the last call, with what follows it. */
void driver_take_wakes(driver *self, GByteArray *records);
