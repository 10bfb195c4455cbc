/* Writes rules and mappings into the driver's arena, whose layout is in driver_abi.h. */
#pragma once

#include "record/driver_abi.h"
#include "track/address_space.h"
#include "track/code_image.h"

typedef struct arena arena;

arena *arena_new(struct driver_arena *shared);
void arena_free(arena *self);

/* Whether rules have failed to fit since it was last emptied. */
bool arena_is_full(const arena *self);

/* Evicts everything, and begins another epoch. */
void arena_empty(arena *self);

/* Likewise, but keeps the rules, which cost far more to teach than mappings. */
void arena_empty_mappings(arena *self);

/* Adds a GArray of at most DRIVER_PROCESS_MAPPINGS struct mapping, and says where in `process`.
 * False if there is no room. */
bool arena_add_mappings(arena *self, const GArray *mappings, struct driver_process *process);

/* Adds the rules for the block around `file_offset`, unless they are there. */
void arena_add_block(arena *self, struct code_image *image, uint64_t file_offset);

/* Likewise, and if no rule is stated for that very offset, adds what the unwinder makes of it. */
void arena_add_address(arena *self, struct code_image *image, uint64_t file_offset);
