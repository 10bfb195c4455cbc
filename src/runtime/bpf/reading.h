/* What the walkers that capture have in common: reading words, structures and texts, hashing them,
 * and going from one phase to the next. */
#pragma once

#include "walker.h"

/* The indexes of a capture's variables. A walker numbers its own from the last of these. */
enum {
    WALKER_PHASE,  /* what the next turn does */
    WALKER_FAULTS, /* how many reads have failed */
    WALKER_OWN_VARIABLES,
};

/* In the driver a read that fails takes a page fault, with interrupts off, so few are put up with.
 */
#define WALKER_FAULTS_MAX 256

/* A structure is read into the first words of the walk's buffer, and is then called a record. */
#define RECORD_WORDS 32

WALKER_FUNCTION enum walker_turn walker_go_to(struct walker *walker, __u64 phase)
{
    walker->at->variables[WALKER_PHASE] = phase;
    return WALKER_GO_ON;
}

WALKER_FUNCTION __u64 hash_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* These three get the member of a record that is `offset` bytes into it. */
WALKER_FUNCTION __u64 record_word(const __u64 *record, __u64 offset)
{
    __u64 index = offset / 8;
    WALKER_OPAQUE(index);
    return record[index % RECORD_WORDS];
}

WALKER_FUNCTION __u32 record_int(const __u64 *record, __u64 offset)
{
    return (__u32)(record_word(record, offset) >> offset % 8 * 8);
}

WALKER_FUNCTION __u8 record_byte(const __u64 *record, __u64 offset)
{
    return (__u8)record_int(record, offset);
}

/* Like walker_read(), but a failure is counted. */
WALKER_FUNCTION bool walker_read_counted(struct walker *walker, __u64 address, void *buffer,
                                         __u32 size)
{
    if (walker_read(walker, address, buffer, size))
        return true;
    walker->at->variables[WALKER_FAULTS]++;
    return false;
}

/* Reads `size` bytes, a constant, as the record. */
WALKER_FUNCTION bool walker_read_record(struct walker *walker, __u64 address, __u32 size)
{
    return walker_read_counted(walker, address, walker->at->buffer, size);
}

/* Yields 0 on failure. */
WALKER_FUNCTION __u64 walker_read_word(struct walker *walker, __u64 address)
{
    __u64 *word = walker->at->words;
    return walker_read_counted(walker, address, word, sizeof *word) ? *word : 0;
}

/* Where some characters are in the process. */
struct walker_text {
    __u64 address, size;
};

/* Hashes the size of a text and its end, which is where paths differ. Yields 0 on failure. */
WALKER_FUNCTION __u64 walker_digest_text(struct walker *walker, struct walker_text text)
{
    __u64 *words = walker->at->words, size = text.size;
    for (int i = 0; i < WALKER_WORDS; i++)
        words[i] = 0;
    WALKER_OPAQUE(size);
    if (size > sizeof walker->at->words)
        size = sizeof walker->at->words;
    if (!walker_read_counted(walker, text.address + text.size - size, words, (__u32)size))
        return 0;

    __u64 hash = text.size;
    WALKER_NOT_UNROLLED
    for (int i = 0; i < WALKER_WORDS; i++)
        hash = hash_mix(hash, words[i]);
    return hash | 1;
}

/* Adds a note that has only a kind and an object. Returns false if there are too many. */
WALKER_FUNCTION bool walker_note_object(struct walker *walker, __u16 kind, __u64 object)
{
    struct runtime_note *note = walker_add_note(walker);
    if (!note)
        return false;
    note->kind = kind;
    note->object = object;
    return true;
}
