#include "load/late_records.h"

#include "base/array.h"

static const char *keep_text(struct late_records *records, const char *text)
{
    return text != NULL ? g_string_chunk_insert(records->text, text) : NULL;
}

static void keep_contents(struct late_records *records, struct session_record *record)
{
    struct session_bytes *bytes = &record->code.bytes;
    switch (record->type) {
    case SESSION_SYMBOL:
        record->symbol.name = keep_text(records, record->symbol.name);
        break;
    case SESSION_NOTE:
        record->note.text = keep_text(records, record->note.text);
        break;
    case SESSION_LINE:
        record->line.file = keep_text(records, record->line.file);
        record->line.inlined = keep_text(records, record->line.inlined);
        break;
    case SESSION_CODE:
        bytes->data = (const uint8_t *)g_string_chunk_insert_len(
            records->text, (const char *)bytes->data, (gssize)bytes->size);
        break;
    default:
        break;
    }
}

void late_records_add(struct late_records *records, const struct code_image *image,
                      struct session_record record)
{
    if (records->list == NULL) {
        records->list = ARRAY_NEW(struct late_record);
        records->text = g_string_chunk_new(4096);
    }
    struct late_record late = {.image = code_image_ref(image), .record = record};
    keep_contents(records, &late.record);
    g_array_append_val(records->list, late);
}

void late_records_clear(struct late_records *records)
{
    if (records->list == NULL)
        return;
    ARRAY_FOR_EACH (struct late_record, late, records->list)
        code_image_unref(late->image);
    g_clear_pointer(&records->list, g_array_unref);
    g_clear_pointer(&records->text, g_string_chunk_free);
}
