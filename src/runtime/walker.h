/* Runs a runtime's walker in the recorder, and gives it the services of bpf/walker.h. */
#pragma once

#include "runtime/runtime.h"

/* What walker_is_new() remembers from one capture to the next. It starts as zeros. */
struct walker_keys {
    uint32_t tags[1 << 14];
    uint32_t discard_count;
};

/* Says that a capture will not be named, so that the texts which it had are noted again. */
static inline void walker_keys_discard(struct walker_keys *keys)
{
    keys->discard_count++;
}

/* One walk, or one capture. It is large, so its owner keeps it for the next. */
struct walker_host {
    runtime_memory *memory;
    struct walk_state state;

    const struct unwind_registers *registers; /* the sample's; or NULL */
    struct walker_keys *seen;                 /* if NULL, every key is new */

    bool should_hurry; /* see walker_hurry_if_new() */

    /* Of a step. In a capture both are NULL, and the stack is read like any other memory. */
    const struct unwind_request *request;
    struct unwind_memory *stack;

    size_t note_count;
    struct runtime_note notes[RUNTIME_NOTES_MAX];
};

/* Forgets the last walk and its notes, and leaves the host with no registers and no keys. */
void walker_host_begin(struct walker_host *host, runtime_memory *memory);

/* Likewise, and returns a walker, with which a reader can call its walker's functions itself. */
struct walker walker_host_open(struct walker_host *host, runtime_memory *memory);

/* Has `reader` cross a frame that it owns. See `cross` of struct unwind_request. */
enum unwind_crossing walker_host_step(struct walker_host *host, const struct runtime_reader *reader,
                                      const void *layout, const struct unwind_request *request,
                                      struct unwind_crossed *crossed);

/* Has `reader` capture the frames of the thread that `host->state` describes. Returns whether it
 * got them all. */
bool walker_host_capture(struct walker_host *host, const struct runtime_reader *reader,
                         const void *layout);
