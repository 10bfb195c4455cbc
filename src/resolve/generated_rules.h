/* Unwind rules for the code that processes generate: inferred from the instructions in their
 * memory, or else from what their jitdumps have. That code can change at any time, so a rule is
 * kept with a few of the bytes that it was made for, which are read again now and then. Each
 * resolver has its own. */
#pragma once

#include "resolve/code_cache.h"
#include "track/snapshot.h"

typedef struct generated_rules generated_rules;

/* `cache` is told of each answer that the loader does not give in time. */
generated_rules *generated_rules_new(code_cache *cache);
void generated_rules_free(generated_rules *self);

/* Returns what the process's jitdump, if it has one, says was at an address. */
struct jit_occupant generated_rules_occupant(generated_rules *self,
                                             const struct process_state *process,
                                             uint64_t runtime_address, uint64_t time_ns);

/* Returns the rule for a frame, until the next call; or NULL. The query's `wants_inference` is not
 * used. */
const struct rule *generated_rules_find(generated_rules *self, const struct process_state *process,
                                        struct jit_rule_query query);
