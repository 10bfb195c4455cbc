/* Rules for Go code, from the frame sizes that its runtime keeps. */
#pragma once

#include "image/go_table.h"
#include "unwind/rule.h"

/* What Go's table says of the frames of one function. */
struct go_frames {
    uint32_t function_size;
    bool is_outermost, switches_stacks;
    const struct go_frame_size *sizes;
    size_t count;
};

/* Whether a stack ends at the function. */
bool go_function_is_outermost(const struct go_function *function);

/* Like rule_compile(). */
void go_rules_compile(const struct unwind_arch *arch, const struct go_frames *frames,
                      rule_sink sink, void *context);
