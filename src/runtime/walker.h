/* Runs a runtime's walker in the recorder, and gives it the services of bpf/walker.h. */
#pragma once

#include "runtime/runtime.h"

/* One walk, or one capture. It is large, so its owner keeps it for the next. */
struct walker_host {
    runtime_memory *memory;
    struct walk_state state;

    /* Of a step. In a capture both are NULL, and the stack is read like any other memory. */
    const struct unwind_request *request;
    struct unwind_memory *stack;

    size_t note_count;
    struct runtime_note notes[RUNTIME_NOTES_MAX];
};

/* Forgets the last walk, and its notes. */
void walker_host_begin(struct walker_host *host, runtime_memory *memory);

/* Has `reader` cross a frame that it owns. See `cross` of struct unwind_request. */
enum unwind_crossing walker_host_step(struct walker_host *host, const struct runtime_reader *reader,
                                      const void *layout, const struct unwind_request *request,
                                      struct unwind_crossed *crossed);

/* Has `reader` capture the frames of the thread that `host->state` describes. Returns whether it
 * got them all. */
bool walker_host_capture(struct walker_host *host, const struct runtime_reader *reader,
                         const void *layout);
