/* Checks a walk that did not reach an outermost frame.
 *
 * A walk trusts the rules that a binary states, since checking each frame would take a look at the
 * file. If a rule is wrong, or a fiber's first function has a rule like any other, the walk goes on
 * into words that are no return addresses, and soon fails. This takes back those frames, and finds
 * out whether the stack was in fact whole. */
#pragma once

#include "unwind/walk.h"

struct unwind_ending {
    size_t count; /* of frames; at least one */
    enum unwind_end end;
    uint64_t stray_address; /* with UNWIND_UNKNOWN_CODE, what was found in place of a caller */
};

/* Returns the ending that the `frames` of a walk should have, given the one that they came to. It
 * uses only the architecture and `locate` of `request`. */
struct unwind_ending unwind_check_ending(const struct unwind_request *request,
                                         const struct unwind_frame *frames,
                                         struct unwind_ending ending);
