/* The executable mappings of one process. NULL is the empty space.
 * A forked child shares its parent's until either maps something. Not thread safe. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uint64_t start, end; /* runtime addresses */
    uint64_t file_offset;
    struct code_image *image; /* borrowed; NULL for anonymous memory */
    uint64_t since_ns;
    bool is_replacement; /* other code was here before */
};

typedef struct address_space address_space;

/* Returns another reference to `space`. */
address_space *address_space_share(address_space *space);
void address_space_release(address_space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(address_space, address_space_release)

/* Adds `mapping`, which replaces whatever it overlaps. Other holders of `*space` see no change. */
void address_space_map(address_space **space, struct mapping mapping);

/* Returns all the mappings, by address, until the space next changes. */
const struct mapping *address_space_list(const address_space *space, size_t *count);

/* Returns the mapping that holds `runtime_address`, until the space next changes; or NULL. */
const struct mapping *address_space_find(const address_space *space, uint64_t runtime_address);
