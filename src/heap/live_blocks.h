/* The sampled blocks and mappings that one process has not yet released. It turns the library's
 * records, which go by address, into the session's, which go by number. Every allocation that it
 * passes on gets its release sooner or later, unless the recording ends first. */
#pragma once

#include "heap/abi.h"
#include "track/task_event.h"

/* What all the processes of a recording share. */
struct live_blocks_output {
    uint32_t event_number; /* of HEAP_ROLE_ALLOCATED */
    uint64_t block_count;  /* so far */
    task_event_handler handle;
    void *context;
};

typedef struct live_blocks live_blocks;

/* `output` is borrowed. */
live_blocks *live_blocks_new(uint32_t pid, struct live_blocks_output *output);
void live_blocks_free(live_blocks *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(live_blocks, live_blocks_free)

/* Takes a record from heap_channel_read(). It passes on what comes of it, at the record's time. */
void live_blocks_take(live_blocks *self, const struct heap_record *record);

/* These release all the mappings; and those with all the blocks. */
void live_blocks_release_mappings(live_blocks *self, enum session_release_kind kind,
                                  uint64_t time_ns);
void live_blocks_release_all(live_blocks *self, enum session_release_kind kind, uint64_t time_ns);
