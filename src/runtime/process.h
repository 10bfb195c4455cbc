/* The language runtime of one process, from a fork or exec to the next exec or the end.
 *
 * Which file holds a runtime is known only once the loader has opened it, and where things are only
 * once the runtime has started. So unlike the rest of a process's snapshot this changes, from
 * knowing nothing to being attached or refused. What was named once stays known after the process
 * has gone, whichever resolver named it. Any thread may use it. */
#pragma once

#include "runtime/allowance.h"
#include "runtime/walker.h"

typedef struct runtime_process runtime_process;

/* Why a sample lacks some or all of its language's frames. */
enum runtime_lack {
    LACKS_NOTHING,
    LACKS_ACCESS,    /* the process's memory may not be read, or it was gone too soon */
    LACKS_SUPPORT,   /* the runtime is not understood */
    LACKS_START,     /* the runtime does not look as if it had started */
    LACKS_CALLERS,   /* the frames are on the heap, and stacks were not asked for */
    LACKS_AGENT,     /* they are on the heap, and the library of --heap cannot read them */
    LACKS_CAPTURE,   /* nothing read them before the thread had moved on */
    LACKS_FIT,       /* what was read made no sense */
    LACKS_NAME,      /* a function was freed or moved before it was named */
    LACKS_ALLOWANCE, /* naming took too much time or memory */
    LACKS_TIMING,    /* it has them, but as they were some time later */
    RUNTIME_LACKS
};

/* Why frames are missing and what to do about it, in words for the user. */
struct runtime_excuse {
    char *cause, *remedy;
};

/* A runtime that is attached. It never changes, and lives as long as its process. */
struct runtime_attachment {
    const struct runtime *runtime;
    struct runtime_layout layout;
    struct memory_source source;
    const struct runtime_target *target;
};

/* Whether the runtime crosses the code at an address itself. `attachment` may be NULL. */
static inline bool runtime_attachment_owns(const struct runtime_attachment *attachment,
                                           uint64_t runtime_address, bool is_in_file)
{
    const struct runtime_reader *reader = attachment != NULL ? attachment->runtime->reader : NULL;
    return reader != NULL && reader->owns != NULL &&
           reader->owns(attachment->layout.words, runtime_address, is_in_file);
}

/* Whether the runtime's frames are on the heap. `attachment` may be NULL. */
static inline bool runtime_attachment_captures(const struct runtime_attachment *attachment)
{
    return attachment != NULL && attachment->runtime->reader->capture != NULL;
}

runtime_process *runtime_process_new(uint32_t pid, runtime_quota *quota);

/* Both accept NULL. */
runtime_process *runtime_process_ref(runtime_process *self);
void runtime_process_unref(runtime_process *self);

/* Says that its pid may now be another program's, so that its memory is not to be opened. */
void runtime_process_end(runtime_process *self);
bool runtime_process_has_ended(const runtime_process *self);

/* Whether its files have yet to be searched for a runtime, now that it has mapped `file_count`. */
bool runtime_process_needs_search(const runtime_process *self, uint32_t file_count);

/* Says that the first `searched_count` files that it has mapped, of `file_count`, hold no runtime.
 * Any others are to be searched again, since the first of them was not open yet. */
void runtime_process_found_none(runtime_process *self, uint32_t searched_count,
                                uint32_t file_count);

/* Returns the last such `searched_count`, or 0. */
uint32_t runtime_process_searched_count(const runtime_process *self);

/* Says that it runs the file at `path`, which has `exports`; see struct runtime_target. Only the
 * first call counts. */
void runtime_process_found(runtime_process *self, const struct runtime_exports *exports,
                           uint64_t bias, const char *path);

/* For tests: the same, but with `source` for its memory. */
void runtime_process_found_in(runtime_process *self, const struct runtime_exports *exports,
                              uint64_t bias, const char *path, struct memory_source source);

/* Returns NULL until one is found. */
const struct runtime *runtime_process_runtime(const runtime_process *self);

/* If a runtime has been found and is still starting, tries to attach it for a sample at `time_ns`.
 * Returns true the one time that this succeeds. */
bool runtime_process_attach(runtime_process *self, runtime_memory *memory, uint64_t time_ns);

/* Whether no search has yet covered all its files, or it has a runtime that is yet to be attached.
 * The caller may then wait for it. */
bool runtime_process_is_pending(const runtime_process *self);

/* Returns NULL until it is attached. */
const struct runtime_attachment *runtime_process_attachment(const runtime_process *self);

/* Returns why it will never be attached; or LACKS_NOTHING if it is, or may yet be. */
enum runtime_lack runtime_process_refusal(const runtime_process *self);

/* Puts into words a lack that one of its samples had. The caller clears the result. */
struct runtime_excuse runtime_process_explain(const runtime_process *self, enum runtime_lack lack);
void runtime_excuse_clear(struct runtime_excuse *excuse);

/* The rest needs an attachment, and a `memory` that has begun with its source. */

/* Has `host`, which has just begun, note the frames that the thread has on the heap now. `sp` is
 * its stack pointer. The caller may have given the host registers, keys and the thread's storage.
 * Returns whether that is all of the frames. */
bool runtime_process_capture(runtime_process *self, struct walker_host *host, uint32_t tid,
                             uint64_t sp);

/* For a thread that may be running, and so may change its frames while they are read: an
 * interpreter can make calls with no change to its native stack. Has `host`, which has just begun
 * and has no keys, capture twice, and sets `is_complete`. Returns whether both captures have the
 * same frames.
 */
bool runtime_process_capture_twice(runtime_process *self, struct walker_host *host, uint32_t tid,
                                   uint64_t sp, bool *is_complete);

/* `copy` has `size` bytes that were copied from `sp`. Returns how many of them, from the first on,
 * the thread's stack still holds. If those cover all the thread's frames, it is in the same native
 * calls, and frames that were just captured belong with the copy. Fewer prove nothing, since a
 * thread that returns leaves its inner frames as they were. */
size_t runtime_stack_unchanged_size(runtime_memory *memory, uint64_t sp, const uint8_t *copy,
                                    size_t size);

/* Whether any of the sample's native frames may run frames of the language. */
bool runtime_process_has_runner(const runtime_process *self, const struct runtime_sample *sample);

/* See `name` of struct runtime_reader. No frame is left without a function: a frame that cannot be
 * named gets the function "[unknown]", and the result is then LACKS_NAME or LACKS_ALLOWANCE. If all
 * the frames are dropped, the result is LACKS_ALLOWANCE or LACKS_FIT. Otherwise it is
 * LACKS_NOTHING. */
enum runtime_lack runtime_process_name(runtime_process *self, runtime_memory *memory,
                                       const struct runtime_sample *sample, GArray *frames);

/* The function that stands for native frames that are missing between a language's. */
const struct runtime_function *runtime_process_gap(const runtime_process *self);
