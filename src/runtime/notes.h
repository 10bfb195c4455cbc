/* Goes through the notes of a capture, among which may be texts; see walker_add_text(). */
#pragma once

#include "runtime/bpf/reading.h"
#include "runtime/runtime.h"

struct note_cursor {
    const struct runtime_note *next;
    size_t left;
};

static inline struct note_cursor notes_of(const struct runtime_sample *sample)
{
    return (struct note_cursor){.next = sample->notes, .left = sample->note_count};
}

/* Returns the next note that is no text, or NULL at the end. */
const struct runtime_note *notes_take(struct note_cursor *notes);

/* Returns the very next note if it is of that kind, and otherwise NULL. */
const struct runtime_note *notes_take_if(struct note_cursor *notes, uint16_t kind);

/* If the very next note is a text, returns a copy of that. Otherwise returns NULL. */
GString *notes_take_text(struct note_cursor *notes);

/* For a text that was not noted: returns it as it is now. Returns NULL if it cannot be read, or is
 * longer than RUNTIME_TEXT_MAX. */
GString *notes_read_text(runtime_memory *memory, struct walker_text text);
