#include "session/block.h"

#include "base/cursor.h"
#include "base/error.h"

#include <libdeflate.h>

/* As in PNG, the odd bytes reveal a transfer that took the file for text. */
static const uint8_t magic[8] = {0x89, 'O', 'P', 'S', 'I', 'S', '\r', '\n'};

static uint8_t *put(uint8_t *at, uint64_t value, size_t size)
{
    uint64_t little_endian = GUINT64_TO_LE(value);
    return mempcpy(at, &little_endian, size);
}

/* Both headers end in a CRC-32 of the rest. */
static uint32_t checksum(const uint8_t *header, size_t size)
{
    return libdeflate_crc32(0, header, size - sizeof(uint32_t));
}

void segment_header_encode(uint8_t bytes[SEGMENT_HEADER_SIZE])
{
    uint8_t *at = mempcpy(bytes, magic, sizeof magic);
    at = put(at, SESSION_VERSION, 4);
    put(at, checksum(bytes, SEGMENT_HEADER_SIZE), 4);
}

bool segment_header_check(const uint8_t bytes[SEGMENT_HEADER_SIZE], GError **error)
{
    if (memcmp(bytes, magic, sizeof magic) != 0)
        return fail(error, ERROR_MALFORMED, "it is not an Opsis segment, or was copied as text");

    struct cursor cursor = cursor_over(bytes, SEGMENT_HEADER_SIZE);
    cursor_seek(&cursor, sizeof magic);
    uint32_t version = cursor_u32(&cursor);
    if (cursor_u32(&cursor) != checksum(bytes, SEGMENT_HEADER_SIZE))
        return fail(error, ERROR_MALFORMED, "its header is damaged");
    if (version != SESSION_VERSION)
        return fail(error, ERROR_UNSUPPORTED,
                    "it is in session format version %u, and this Opsis reads version %d; "
                    "report with a newer Opsis",
                    version, SESSION_VERSION);
    return true;
}

void block_header_encode(const struct block_header *header, uint8_t bytes[BLOCK_HEADER_SIZE])
{
    uint8_t *at = put(bytes, header->kind, 4);
    at = put(at, header->stored_size, 4);
    at = put(at, header->plain_size, 4);
    at = put(at, header->first_ns, 8);
    at = put(at, header->last_ns, 8);
    at = put(at, header->anchor_ns, 8);
    put(at, checksum(bytes, BLOCK_HEADER_SIZE), 4);
}

bool block_header_decode(const uint8_t bytes[BLOCK_HEADER_SIZE], struct block_header *header,
                         GError **error)
{
    struct cursor cursor = cursor_over(bytes, BLOCK_HEADER_SIZE);
    header->kind = cursor_u32(&cursor);
    header->stored_size = cursor_u32(&cursor);
    header->plain_size = cursor_u32(&cursor);
    header->first_ns = cursor_u64(&cursor);
    header->last_ns = cursor_u64(&cursor);
    header->anchor_ns = cursor_u64(&cursor);

    if (cursor_u32(&cursor) != checksum(bytes, BLOCK_HEADER_SIZE))
        return fail(error, ERROR_MALFORMED, "a block's header is damaged");
    if (header->stored_size > BLOCK_SIZE_MAX || header->plain_size > BLOCK_SIZE_MAX)
        return fail(error, ERROR_MALFORMED, "a block is over the limit of %u bytes",
                    BLOCK_SIZE_MAX);
    return true;
}
