/* Opens the files in which a live process names its code. Anyone may put anything where those are
 * sought, so each is checked to be the process's own. These block, so only the loader's jobs call
 * them. */
#pragma once

#include "load/file_claim.h"

/* Where the perf map of a process is, or will be. */
struct jit_map_place {
    int directory_fd;         /* its /tmp; or -1 */
    uint32_t inner_pid;       /* as the process knows itself */
    uint32_t user;            /* who owns the files that it makes */
    uint64_t started_unix_ns; /* or a little before */
};

/* Returns a descriptor of the jitdump that a process mapped; or -1, with an error. */
int jit_open_dump(const struct file_claim *claim, GError **error);

struct jit_map_place jit_find_map_place(uint32_t pid, uint32_t tid);

/* The path that the process knows its map by. */
char *jit_map_path(const struct jit_map_place *place);

/* Returns a descriptor of the map; or -1, with an error only if a file is there. */
int jit_open_map(const struct jit_map_place *place, GError **error);
