/* The index of one file that a runtime writes: how far it has been read, and where each piece of
 * code is described in it. The readers of perf maps and of jitdumps share it. */
#pragma once

#include "jit/log.h"
#include "jit/timeline.h"

struct jit_file_entry {
    struct jit_load load;
    uint64_t record, lines, unwinding; /* offsets in the file; the last two are 0 for none */
    uint64_t stamp;                    /* tells a dump's record from one written over it */
};

enum { JIT_FILE_TAIL_SIZE = 128 };

struct jit_file_index {
    int fd;
    char *origin;
    uint64_t file_size; /* as last seen */
    uint64_t offset;    /* all before it has been read */
    uint32_t record_count;
    uint8_t tail[JIT_FILE_TAIL_SIZE]; /* what came just before `offset` */

    GArray *entries;
    timeline *holders;

    /* The piece of the file that was read last. */
    GByteArray *window;
    uint64_t window_offset;
};

/* Takes over `fd`. */
void jit_file_index_init(struct jit_file_index *index, int fd, const char *origin);
void jit_file_index_clear(struct jit_file_index *index);

/* Returns a cursor over `size` bytes at `offset`, which has failed if the file lacks them. It is
 * valid until the next call. The bytes that follow are read too, for the calls that follow. */
struct cursor jit_file_index_scan(struct jit_file_index *index, uint64_t offset, size_t size);

/* Likewise for bytes that are read afresh into `buffer`. */
struct cursor jit_file_index_read(const struct jit_file_index *index, GByteArray *buffer,
                                  uint64_t offset, size_t size);

/* Steps over a record of `size` bytes. Fails past JIT_RECORDS_MAX. */
bool jit_file_index_advance(struct jit_file_index *index, uint64_t size, GError **error);

/* Ends a round of scanning, and notes the bytes by which jit_file_index_is_intact() will know the
 * file. */
void jit_file_index_pause(struct jit_file_index *index);

/* Whether the file still ends, where reading paused, as it did then. */
bool jit_file_index_is_intact(const struct jit_file_index *index);

/* Goes back to the start of the file. The loads so far keep their numbers, and hold nothing. */
void jit_file_index_restart(struct jit_file_index *index);

/* Adds a load, and gives it its addresses. Fails past JIT_LOADS_MAX. */
bool jit_file_index_add(struct jit_file_index *index, struct jit_file_entry entry, GError **error);

static inline struct jit_file_entry *jit_file_index_entry(const struct jit_file_index *index,
                                                          uint32_t number)
{
    return &g_array_index(index->entries, struct jit_file_entry, number - 1);
}

/* Whether a load could lie there. */
static inline bool jit_file_index_accepts(uint64_t address, uint64_t size)
{
    return size > 0 && size <= UINT64_MAX - address;
}
