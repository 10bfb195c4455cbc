#include "line_list.h"

#include <stdlib.h>
#include <string.h>

static void append(struct line_list *list, struct buffer *buffer, const void *bytes, size_t size)
{
    if (buffer->size + size > buffer->capacity) {
        size_t capacity = 2 * (buffer->size + size);
        char *larger = realloc(buffer->bytes, capacity);
        if (larger == NULL) {
            list->failed = true;
            return;
        }
        *buffer = (struct buffer){larger, buffer->size, capacity};
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

static void start_strings(struct line_list *list)
{
    if (list->strings.size == 0)
        append(list, &list->strings, "", 1);
}

uint32_t line_list_add_string(struct line_list *list, const char *text)
{
    start_strings(list);
    size_t offset = list->strings.size;
    append(list, &list->strings, text, strlen(text) + 1);
    return (uint32_t)offset;
}

void line_list_add_row(struct line_list *list, struct jitdump_row row)
{
    start_strings(list);
    append(list, &list->rows, &row, sizeof row);
}

void line_list_clear(struct line_list *list)
{
    free(list->rows.bytes);
    free(list->strings.bytes);
    *list = (struct line_list){0};
}
