/* A segment. Checksums and compression would stop nearly every mutation, so unless the input starts
 * as a segment does, it is a byte that picks a report, and then plain records to be framed. */
#include "fuzz.h"

#include "session/block.h"
#include "session/codec.h"
#include "session/reader.h"

#include <zstd.h>

static void add_block(GByteArray *segment, bool is_timed, const uint8_t *plain, size_t size)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ?: ZSTD_createCCtx();

    size_t start = segment->len, room = ZSTD_compressBound(size);
    g_byte_array_set_size(segment, (unsigned)(start + BLOCK_HEADER_SIZE + room));
    size_t stored_size = ZSTD_compressCCtx(compressor, segment->data + start + BLOCK_HEADER_SIZE,
                                           room, plain, size, -1);
    struct block_header header = {
        .kind = is_timed ? BLOCK_TIMED : BLOCK_DEFINITIONS,
        .stored_size = (uint32_t)stored_size,
        .plain_size = (uint32_t)size,
        .first_ns = 1,
        .last_ns = UINT64_C(1) << 40,
    };
    block_header_encode(&header, segment->data + start);
    g_byte_array_set_size(segment, (unsigned)(start + BLOCK_HEADER_SIZE + stored_size));
}

/* Each run of timed records, and of others, becomes a block. */
static void frame(GByteArray *segment, struct cursor records)
{
    segment_header_encode(g_byte_array_set_size(segment, SEGMENT_HEADER_SIZE)->data);
    while (cursor_left(&records) > 0) {
        const uint8_t *start = records.at;
        bool is_timed = session_type_is_timed(*start);
        while (cursor_left(&records) > 0 && session_type_is_timed(*records.at) == is_timed) {
            cursor_uleb(&records);
            cursor_bytes(&records, cursor_uleb(&records));
        }
        add_block(segment, is_timed, start, (size_t)(records.at - start));
    }
}

struct copy {
    session_codec encoder, decoder, second_encoder;
    uint64_t samples;
};

/* What was read can be written, and then reads the same. */
static void copy_record(void *context, const struct session_record *record)
{
    struct copy *copy = context;
    g_autoptr(GString) first = g_string_new(NULL), second = g_string_new(NULL);
    session_encode(&copy->encoder, record, first);
    struct cursor bytes = cursor_over(first->str, first->len);
    struct session_record again;
    g_assert_true(session_decode(&copy->decoder, &bytes, &again, NULL));
    session_encode(&copy->second_encoder, &again, second);
    g_assert_true(g_string_equal(first, second));

    if (record->type == SESSION_SAMPLE && record->sample.state < SESSION_STATES)
        copy->samples += record->sample.count;
    copy->samples += record->type == SESSION_ALLOCATION;
}

void fuzz_session(struct cursor input)
{
    g_autoptr(GByteArray) segment = g_byte_array_new();
    bool is_raw = cursor_left(&input) > 0 && *input.at == 0x89;
    uint8_t choice = is_raw ? 0 : cursor_u8(&input);
    if (is_raw)
        g_byte_array_append(segment, input.at, (unsigned)cursor_left(&input));
    else
        frame(segment, input);
    fuzz_scratch();
    g_autofree char *path =
        fuzz_write("samples/current/00000001.opsis", cursor_over(segment->data, segment->len));

    struct copy copy = {0};
    struct segment_outcome outcome = {0};
    struct session_window window =
        is_raw ? (struct session_window){.since_ns = 1, .until_ns = 2} : SESSION_ALL_TIME;
    session_read_segment(path, window, (struct session_sink){.put = copy_record, .context = &copy},
                         &outcome, NULL);
    g_assert_true((outcome.state == SEGMENT_DAMAGED) == (outcome.damage != NULL));
    g_free(outcome.damage);
    session_codec_clear(&copy.encoder);
    session_codec_clear(&copy.decoder);
    session_codec_clear(&copy.second_encoder);

    uint64_t reported = fuzz_report(choice);
    if (!is_raw)
        g_assert_cmpuint(reported, ==, copy.samples);
}
