/* The few kinds of code whose rule is known although nothing states it. */
#pragma once

#include "image/binary.h"
#include "unwind/rule.h"

/* For the code that a signal handler returns to. */
bool implied_signal_rule(const struct unwind_arch *arch, binary *code, uint64_t elf_address,
                         struct rule *rule);

/* For that, for PLT stubs, for HotSpot's SpinPause(), and for where a process, a thread or a
 * coroutine begins. */
bool implied_rule(const struct unwind_arch *arch, binary *code, uint64_t elf_address,
                  struct rule *rule);
