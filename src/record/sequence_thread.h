/* The thread that empties the rings, merges them with the other live sources, and runs the
 * sequencer.
 *
 *   rings, off-CPU sampler, heap -> proc probe -> driver tables, command lines -> pipeline
 *
 * It never waits for a file of a program, for the session or for a later stage. It does wait for
 * /proc; see proc_probe.h. */
#pragma once

#include "driver/tables.h"
#include "heap/listener.h"
#include "pipeline/pipeline.h"
#include "record/method.h"
#include "record/proc_probe.h"

/* All of it is borrowed. From the start to the stop, the sampler and the pipeline are the thread's.
 */
struct sequence_thread_parts {
    const struct recorder_options *options;
    const struct method *method;
    struct record_clock clock;
    sampler *sampler;
    driver_tables *tables; /* or NULL */
    pipeline *pipeline;
    heap_listener *heap; /* or NULL */

    /* Each of these is shown each event, or is NULL. */
    command *command;
    process_set *processes;
};

struct sequence_thread_result {
    uint64_t end_ns;
    struct sampler_totals totals;
    bool missed_a_cpu;
    uint64_t threads, exits; /* that were found or started; and that ended */

    /* The names of programs that the kernel took the events from; or NULL. It lives as long as the
     * sequence thread's object does. */
    char *detached;
};

typedef struct sequence_thread sequence_thread;

sequence_thread *sequence_thread_new(const struct sequence_thread_parts *parts, GError **error);

/* Stops the thread, if it is running. Accepts NULL. */
void sequence_thread_free(sequence_thread *self);

/* For telling of the processes that there are, before the start. */
proc_probe *sequence_thread_probe(const sequence_thread *self);

/* For a start that is put off: waits until `until_ns` or until `wake_fd` is readable, or for the
 * kernel's records of tasks and mappings, and follows those on the calling thread. */
void sequence_thread_follow_tasks(sequence_thread *self, int wake_fd, uint64_t until_ns);

/* Call it after those, and before sampling starts. Frames that are on the heap cannot be read until
 * their runtime is attached, so this waits a moment for the runtimes of those processes. */
void sequence_thread_attach_runtimes(sequence_thread *self);

/* Call it once sampling has started. */
void sequence_thread_start(sequence_thread *self, uint64_t now_ns);

/* Has a SESSION_LEFT_OUT record written at the next flush. Any thread may call it, before the stop.
 */
void sequence_thread_post_left_out(sequence_thread *self, const struct session_gap *gap);

/* Has all events so far written, with their names. Returns a ticket for pipeline_await(). */
uint64_t sequence_thread_request_sync(sequence_thread *self);

/* Stops the sampler, and returns once the pipeline has taken the last event. */
struct sequence_thread_result sequence_thread_stop(sequence_thread *self);
