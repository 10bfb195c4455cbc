/* What reports say of a heap's events as a whole. */
#pragma once

#include "profile/profile.h"

/* Returns the profile's events that are a heap's, by rank. The array does not own them. */
GPtrArray *profile_heap_events(const struct profile *profile);

/* How far sampling may have put off the weight of a heap's event: three standard errors. */
double heap_margin(struct profile_amount amount);

/* Returns a sentence on what became of the blocks of processes that exited, or NULL if that makes
 * little difference. `sums` is by event. */
char *profile_explain_exited_blocks(const struct profile *profile,
                                    const struct profile_amount *sums);
