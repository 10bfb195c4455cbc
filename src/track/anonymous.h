/* Two kinds of anonymous memory that are not ordinary generated code, told by their first bytes. */
#pragma once

#include "track/address_space.h"
#include "track/task_event.h"
#include "unwind/rule.h"

/* Completes `mapping`, which is about to join `space`. It gets an image if it is a copy of the text
 * that it replaces or adjoins, as when a program moves itself to huge pages. It gets a stride if it
 * is a row of CPython's trampolines. */
void anonymous_recognize(const address_space *space, const uint8_t excerpt[TASK_EXCERPT_SIZE],
                         struct mapping *mapping);

/* The rule at an address in a mapping that has a stride. */
const struct rule *anonymous_trampoline_rule(const struct mapping *mapping,
                                             uint64_t runtime_address);
