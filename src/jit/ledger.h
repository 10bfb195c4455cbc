/* What the readers of maps and of dumps share: the file, and the loads found in it so far. */
#pragma once

#include "jit/log.h"
#include "jit/timeline.h"

struct ledger_entry {
    struct jit_load load;
    uint64_t record, lines, unwinding; /* offsets in the file; the last two are 0 for none */
    uint64_t stamp;                    /* tells a dump's record from one written over it */
};

enum { LEDGER_TAIL_SIZE = 128 };

struct ledger {
    int fd;
    char *origin;
    uint64_t file_size; /* as last seen */
    uint64_t offset;    /* all before it has been read */
    uint32_t record_count;
    uint8_t tail[LEDGER_TAIL_SIZE]; /* what came just before `offset` */

    GArray *entries;
    timeline *holders;

    /* The piece of the file that was read last. */
    GByteArray *window;
    uint64_t window_offset;
};

/* Takes over `fd`. */
void ledger_init(struct ledger *ledger, int fd, const char *origin);
void ledger_clear(struct ledger *ledger);

/* Returns a cursor over `size` bytes at `offset`, which has failed if the file lacks them. It is
 * valid until the next call. The bytes that follow are read too, for the calls that follow. */
struct cursor ledger_scan(struct ledger *ledger, uint64_t offset, size_t size);

/* Likewise for bytes that are read afresh into `buffer`. */
struct cursor ledger_read(const struct ledger *ledger, GByteArray *buffer, uint64_t offset,
                          size_t size);

/* Steps over a record of `size` bytes. Fails past JIT_RECORDS_MAX. */
bool ledger_advance(struct ledger *ledger, uint64_t size, GError **error);

/* Ends a round of scanning, and notes the bytes by which ledger_is_intact() will know the file. */
void ledger_pause(struct ledger *ledger);

/* Whether the file still ends, where reading paused, as it did then. */
bool ledger_is_intact(const struct ledger *ledger);

/* Goes back to the start of the file. The loads so far keep their numbers, and hold nothing. */
void ledger_restart(struct ledger *ledger);

/* Adds a load, and gives it its addresses. Fails past JIT_LOADS_MAX. */
bool ledger_add(struct ledger *ledger, struct ledger_entry entry, GError **error);

static inline struct ledger_entry *ledger_entry(const struct ledger *ledger, uint32_t number)
{
    return &g_array_index(ledger->entries, struct ledger_entry, number - 1);
}

/* Whether a load could lie there. */
static inline bool ledger_accepts(uint64_t address, uint64_t size)
{
    return size > 0 && size <= UINT64_MAX - address;
}
