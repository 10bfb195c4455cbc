/* The unwinder's rules, in the few forms that the driver can follow. */
#pragma once

#include "record/driver_abi.h"
#include "unwind/rule.h"

/* False if `rule` has none of them. */
bool driver_rule_from(const struct unwind_arch *arch, const struct rule *rule,
                      struct driver_rule *brief);
