/* Frames in the code that one process generates.
 *
 * A runtime may name its code at once, or when a buffer fills, or at its exit, and it may put other
 * code at the same address meanwhile. Samples cannot wait for that. So each address is written as a
 * provisional frame that serves for a short span of time, and is placed, perhaps more than once, as
 * names arrive. If its span turns out to have seen two functions, it stays without a name. */
#pragma once

#include "track/jit_names.h"

typedef struct generated generated;

/* Takes over `names`. `book` must outlive it. */
generated *generated_new(scribe *book, uint32_t pid, jit_names *names);
void generated_free(generated *self);

jit_names *generated_names(const generated *self);

/* The image that stands for an anonymous mapping. Its offsets are runtime addresses. */
struct code_image *generated_image(generated *self, const struct mapping *mapping);

/* Takes over the descriptor in a TASK_JIT_ event. */
void generated_add(generated *self, const struct task_event *event);

/* Returns the rule for a frame, until the next call; or NULL. */
const struct rule *generated_rule(generated *self, const struct unwind_arch *arch,
                                  uint64_t runtime_address, bool is_return, uint64_t time_ns);

/* Gives its number to a frame in such an image. */
void generated_number_frame(generated *self, struct code_frame *frame, uint64_t time_ns,
                            uint64_t samples);

/* How many of those samples are in frames that have no place yet. */
uint64_t generated_unplaced(const generated *self);

/* Places the frames whose names have come or changed. */
void generated_settle(generated *self, bool is_final);
