#include "jit/ledger.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"

enum { WINDOW_SIZE = 32 << 10 };

void ledger_init(struct ledger *ledger, int fd, const char *origin)
{
    *ledger = (struct ledger){.fd = fd,
                              .origin = g_strdup(origin),
                              .entries = ARRAY_NEW(struct ledger_entry),
                              .holders = timeline_new(),
                              .window = g_byte_array_new()};
}

void ledger_clear(struct ledger *ledger)
{
    file_close(&ledger->fd);
    g_free(ledger->origin);
    g_array_unref(ledger->entries);
    timeline_free(ledger->holders);
    g_byte_array_unref(ledger->window);
}

static struct cursor nothing(void)
{
    struct cursor cursor = cursor_over(NULL, 0);
    cursor_fail(&cursor);
    return cursor;
}

struct cursor ledger_read(const struct ledger *ledger, GByteArray *buffer, uint64_t offset,
                          size_t size)
{
    g_byte_array_set_size(buffer, (unsigned)size);
    if (file_read_at(ledger->fd, buffer->data, size, offset))
        return cursor_over(buffer->data, size);
    g_byte_array_set_size(buffer, 0);
    return nothing();
}

struct cursor ledger_scan(struct ledger *ledger, uint64_t offset, size_t size)
{
    if (size == 0 || offset + size > ledger->file_size)
        return nothing();
    if (offset < ledger->window_offset ||
        offset + size > ledger->window_offset + ledger->window->len) {
        size_t wanted = MIN(size + WINDOW_SIZE, ledger->file_size - offset);
        ledger->window_offset = offset;
        if (ledger_read(ledger, ledger->window, offset, wanted).failed)
            return nothing();
    }
    return cursor_over(ledger->window->data + (offset - ledger->window_offset), size);
}

bool ledger_advance(struct ledger *ledger, uint64_t size, GError **error)
{
    ledger->offset += size;
    return ++ledger->record_count <= JIT_RECORDS_MAX ||
           fail(error, ERROR_MALFORMED, "%s has over %u records, and the rest are ignored",
                ledger->origin, JIT_RECORDS_MAX);
}

static size_t tail_size(const struct ledger *ledger)
{
    return MIN(ledger->offset, LEDGER_TAIL_SIZE);
}

void ledger_pause(struct ledger *ledger)
{
    size_t size = tail_size(ledger);
    struct cursor tail = ledger_scan(ledger, ledger->offset - size, size);
    memcpy(ledger->tail, tail.at, cursor_left(&tail));
    g_byte_array_unref(ledger->window);
    ledger->window = g_byte_array_new();
}

bool ledger_is_intact(const struct ledger *ledger)
{
    uint8_t tail[LEDGER_TAIL_SIZE];
    size_t size = tail_size(ledger);
    return file_read_at(ledger->fd, tail, size, ledger->offset - size) &&
           memcmp(tail, ledger->tail, size) == 0;
}

void ledger_restart(struct ledger *ledger)
{
    timeline_free(ledger->holders);
    ledger->holders = timeline_new();
    ledger->offset = 0;
}

bool ledger_add(struct ledger *ledger, struct ledger_entry entry, GError **error)
{
    if (MAX(ledger->entries->len, timeline_size(ledger->holders)) >= JIT_LOADS_MAX)
        return fail(error, ERROR_MALFORMED,
                    "%s has over %u pieces of code, and the rest are ignored", ledger->origin,
                    JIT_LOADS_MAX);

    entry.load.unloaded_ns = UINT64_MAX;
    g_array_append_val(ledger->entries, entry);
    uint64_t start = entry.load.runtime_address;
    timeline_give(ledger->holders,
                  (struct timeline_range){start, start + entry.load.size, ledger->entries->len},
                  entry.load.loaded_ns);
    return true;
}
