/* Goes on from a frame whose caller is on a stack that was not copied, by the kernel's chain of
 * frame pointers. That is all that a sample holds of such a stack.
 *
 * Reading the stack later would not do: it has changed by then, and nothing shows whether it has.
 */
#pragma once

#include "unwind/walk.h"

/* Adds to the `count` frames, the last of which has the registers `last`, for as long as each keeps
 * a frame pointer. Returns how many there are then. Sets `*end` if it reaches the outermost. */
size_t spare_chain_follow(const struct unwind_request *request, const struct unwind_registers *last,
                          struct unwind_frame *frames, size_t count, size_t capacity,
                          enum unwind_end *end);
