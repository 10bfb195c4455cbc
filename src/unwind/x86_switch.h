/* Recognises the x86-64 code that starts a fiber or switches between fibers. Each library has its
 * own, in assembly, which seldom has call frame information that is right.
 *
 * In each call, `code` is a function from its first instruction. */
#pragma once

#include "unwind/rule.h"

/* Such functions are short. Only this much of one need be given. */
enum { X86_SWITCH_CODE_MAX = 1024 };

/* Whether the function is the first on a stack: it never returns, and makes a call either with no
 * frame of its own, as no function that was itself called may, or after loading the stack pointer.
 * It has no caller from `*from_offset` on. */
bool x86_starts_stack(struct cursor code, size_t *from_offset);

/* Whether any instruction before `offset` loads the stack pointer, other than from the frame
 * pointer. */
bool x86_has_switched(struct cursor code, size_t offset);

/* Finds the rule at `offset`, whose caller is the function that the code is about to resume, by a
 * return or by a jump through a register. False unless it gets there without a branch, and with an
 * address that is in a register or on the stack. */
bool x86_resuming_rule(struct cursor code, size_t offset, struct rule *rule);
