/* The DWARF expressions that occur in call frame information: PLT stubs, signal trampolines,
 * realigned stacks and hand-written assembly need them. */
#pragma once

#include "unwind/state.h"

/* Evaluates `size` bytes of `code`, with `*cfa` on the stack to begin with unless `cfa` is NULL.
 * Fails on an unknown operation or register, a read outside `memory`, or a runaway loop. */
bool expression_evaluate(const uint8_t *code, size_t size, const struct unwind_registers *registers,
                         struct unwind_memory *memory, const uint64_t *cfa, uint64_t *result);
