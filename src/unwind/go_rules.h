/* Rules for Go code, from the frame sizes that its runtime keeps. */
#pragma once

#include "image/go_table.h"
#include "unwind/rule.h"

/* Like rule_compile(). */
void go_rules_compile(const struct unwind_arch *arch, const go_table *table,
                      const struct go_function *function, rule_sink sink, void *context);
