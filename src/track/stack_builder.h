/* Turns one sample into frames: the kernel's part from its call chain, joined to the user's part
 * from the unwinder, each address as an offset in an image. */
#pragma once

#include "track/kernel_map.h"
#include "track/scribe.h"

struct built_stack {
    struct code_frame *frames; /* innermost first; valid until the next sample */
    size_t count;              /* at least 1 */
    enum session_stack_root root;
};

typedef struct stack_builder stack_builder;

/* `arch` is NULL if user stacks cannot be unwound. `kernel` is borrowed. */
stack_builder *stack_builder_new(const struct unwind_arch *arch, kernel_map *kernel);
void stack_builder_free(stack_builder *builder);

/* How the stack is taken depends on what the sample holds: a copy of the stack, a chain of frame
 * pointers, both, or only an address. A process with anonymous code must have its `generated`. */
struct built_stack stack_builder_build(stack_builder *builder, const struct task_event *event,
                                       const struct thread *thread);

/* A stack of one frame in no known code. */
struct built_stack stack_builder_unknown(stack_builder *builder, enum session_stack_root root);
