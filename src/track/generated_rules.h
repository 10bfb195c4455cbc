/* Unwind rules for the code that one process generates: the runtime's own, or else inferred from
 * the instructions in its memory. That code can change at any time, so a rule is kept with a few of
 * the bytes that it was made for, which are read again now and then. */
#pragma once

#include "track/jit_names.h"

typedef struct generated_rules generated_rules;

generated_rules *generated_rules_new(void);
void generated_rules_free(generated_rules *self);

/* Takes over a descriptor of the process's memory, or -1. */
void generated_rules_set_memory(generated_rules *self, int fd);

/* Returns the rule for a frame in `piece`, which may be none, until the next call; or NULL. */
const struct rule *generated_rules_find(generated_rules *self, const struct unwind_arch *arch,
                                        struct jit_piece piece, uint64_t runtime_address,
                                        bool is_return, uint64_t time_ns);
