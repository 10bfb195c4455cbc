#include "export/page_data.h"

#include "export/gzip.h"

enum { ALIGNMENT = sizeof(double) };

page_data page_data_make(void)
{
    return (page_data){.head = json_pack("{s:{}}", "columns"), .columns = g_byte_array_new()};
}

void page_data_clear(page_data *data)
{
    json_decref(data->head);
    g_byte_array_unref(data->columns);
}

static uint64_t bits_of_double(uint64_t value)
{
    union {
        double real;
        uint64_t bits;
    } both = {.real = (double)value};
    return both.bits;
}

void page_data_add_column(page_data *data, const char *name, const uint64_t *values, size_t length)
{
    size_t width = 1, offset = data->columns->len;
    for (size_t i = 0; i < length; i++) {
        while (width < sizeof(double) && values[i] >> (8 * width) != 0)
            width *= 2;
    }
    set(json_object_get(data->head, "columns"), name,
        json_pack("[o,o,o]", number(offset), number(length), number(width)));

    size_t size = (length * width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    g_byte_array_set_size(data->columns, (unsigned)(offset + size));
    for (size_t i = 0; i < size / width; i++) {
        uint64_t value = i < length ? values[i] : 0;
        uint64_t bytes = GUINT64_TO_LE(width == sizeof(double) ? bits_of_double(value) : value);
        memcpy(data->columns->data + offset + i * width, &bytes, width);
    }
}

char *page_data_encode(const page_data *data)
{
    char *line = json_dumps(data->head, JSON_COMPACT);
    g_autoptr(GString) plain = g_string_new(line);
    free(line);
    while ((plain->len + 1) % ALIGNMENT != 0)
        g_string_append_c(plain, ' ');
    g_string_append_c(plain, '\n');
    g_string_append_len(plain, (const char *)data->columns->data, data->columns->len);

    g_autoptr(GBytes) packed = gzip_compress(plain->str, plain->len);
    return g_base64_encode(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
}
