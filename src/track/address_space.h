/* The executable mappings of one process at one moment. NULL is the empty space.
 *
 * A space never changes, so a sample or a forked child keeps one just by taking a reference, and
 * any thread may read it. Adding a mapping makes another space, which shares all but a logarithmic
 * part of the first. */
#pragma once

#include "load/mapped_file.h"
#include "runtime/runtime.h"

struct mapping {
    uint64_t start, end;           /* runtime addresses */
    struct mapped_file *file;      /* NULL for anonymous memory */
    const struct runtime *runtime; /* whose main file this is, to go by its name; or NULL */
    uint64_t since_ns;
    uint32_t file_number; /* counts the process's mappings of files, from 1; 0 if `file` is NULL */
    bool is_replacement;  /* other code was here before */
};

typedef struct address_space address_space;

address_space *address_space_ref(address_space *space);
void address_space_unref(address_space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(address_space, address_space_unref)

/* Replaces the caller's reference in `*space` with one to a space that also has `mapping`, in place
 * of whatever that overlaps. The space takes its own reference to the mapping's file. */
void address_space_map(address_space **space, const struct mapping *mapping);

/* Returns the mapping that holds `runtime_address`, or NULL. It lives as long as the space. */
const struct mapping *address_space_find(const address_space *space, uint64_t runtime_address);

/* Returns the first mapping that ends above `runtime_address`, or NULL. */
const struct mapping *address_space_next(const address_space *space, uint64_t runtime_address);

/* Likewise, but only among the mappings whose `file_number` is above the one given. It takes no
 * longer for the other mappings being many. */
const struct mapping *address_space_next_newer(const address_space *space, uint64_t runtime_address,
                                               uint32_t file_number);

/* Returns the latest `since_ns` of any mapping, or 0 if there is none. */
uint64_t address_space_latest_ns(const address_space *space);
