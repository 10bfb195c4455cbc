#include "runtime/notes.h"

static void skip(struct note_cursor *notes, size_t count)
{
    count = MIN(count, notes->left);
    notes->next += count;
    notes->left -= count;
}

const struct runtime_note *notes_take_if(struct note_cursor *notes, uint16_t kind)
{
    if (notes->left == 0 || notes->next->kind != kind)
        return NULL;
    const struct runtime_note *note = notes->next;
    skip(notes, 1);
    return note;
}

const struct runtime_note *notes_take(struct note_cursor *notes)
{
    const struct runtime_note *text;
    while ((text = notes_take_if(notes, RUNTIME_NOTE_TEXT)) != NULL)
        skip(notes, RUNTIME_NOTES_FOR_BYTES((size_t)text->position));
    return notes->left > 0 ? notes_take_if(notes, notes->next->kind) : NULL;
}

GString *notes_take_text(struct note_cursor *notes)
{
    const struct runtime_note *text = notes_take_if(notes, RUNTIME_NOTE_TEXT);
    if (text == NULL)
        return NULL;
    size_t size = text->position, count = RUNTIME_NOTES_FOR_BYTES(size);
    bool is_whole = count <= notes->left;
    skip(notes, count);
    return is_whole ? g_string_new_len((const char *)(text + 1), (gssize)size) : NULL;
}

GString *notes_read_text(runtime_memory *memory, struct walker_text text)
{
    if (text.size > RUNTIME_TEXT_MAX)
        return NULL;
    g_autoptr(GString) copy = g_string_set_size(g_string_new(NULL), (size_t)text.size);
    return runtime_memory_read(memory, text.address, copy->str, copy->len) ? g_steal_pointer(&copy)
                                                                           : NULL;
}
