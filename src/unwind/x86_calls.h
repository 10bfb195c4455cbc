/* Finds a missing frame from the direct calls in x86-64 code. */
#pragma once

#include "image/binary.h"

/* `outer_call` is the last byte of a call, and `inner_address` is in some function. If the first
 * leads, by tail calls or none, to a function that calls the second in exactly one place, sets
 * `*found` to the last byte of that call. All are ELF addresses. */
bool x86_find_call_between(binary *code, uint64_t inner_address, uint64_t outer_call,
                           uint64_t *found);
