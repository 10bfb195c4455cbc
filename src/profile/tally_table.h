/* Sums amounts into a profile's tallies, of which there is one for each stack in each context. */
#pragma once

#include "profile/profile.h"

typedef struct tally_table tally_table;

/* Borrows `profile`, and fills in its contexts, tallies and moments. */
tally_table *tally_table_new(struct profile *profile);
void tally_table_free(tally_table *self);

/* Returns the index of `context` among the profile's, where it is added if it is new. */
uint32_t tally_table_context(tally_table *self, struct profile_context context);

/* Adds the amount of `moment` to the tally of `stack` in `context`, and returns the tally's serial.
 * If the profile keeps moments and the amount is not 0, `moment` is kept, with that serial.
 * Tallies are also told apart by their `native_stack`, which may be 0. */
uint32_t tally_table_add(tally_table *self, struct profile_context context, uint32_t stack,
                         uint32_t native_stack, struct profile_moment moment);
