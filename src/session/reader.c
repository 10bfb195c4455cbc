#include "session/reader.h"

#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "session/block.h"
#include "session/codec.h"

#include <errno.h>
#include <sys/file.h>
#include <zstd.h>

/* The most that the definitions of one segment may come to, decompressed. */
#define DEFINITIONS_SIZE_MAX (UINT64_C(1) << 29)

/* Real sessions shrink to about a tenth. A file that grows far more was made to exhaust memory. */
enum { GROWTH_MAX = 1000 };

/* How long after its last write a recorder may have died. */
#define UNWRITTEN_NS_MAX (2 * NS_PER_SECOND)

/* Room for the block that holds the end record, with its header. */
enum { LAST_BLOCK_SIZE_MAX = 128 };

struct reader {
    int fd;
    uint64_t offset;
    struct session_window window;
    struct session_sink sink;
    struct segment_outcome *outcome;
    session_codec codec;
    ZSTD_DCtx *decompressor;
    uint8_t *stored, *plain;
    bool has_totals; /* of a recording that finished */
    bool has_ended;
};

static void clear_reader(struct reader *reader)
{
    file_close(&reader->fd);
    session_codec_clear(&reader->codec);
    ZSTD_freeDCtx(reader->decompressor);
    g_free(reader->stored);
    g_free(reader->plain);
}

static bool overlaps(struct session_window window, uint64_t time_ns, uint64_t duration_ns)
{
    return time_ns + duration_ns > window.since_ns && time_ns < window.until_ns;
}

/* Cuts the record down to its part in the window, taking its weight to be spread evenly. Returns
 * whether there is such a part. */
static bool clip_missing_frames(struct session_missing_frames *missing,
                                struct session_window window)
{
    struct session_sample spread = {
        .count = missing->weight,
        .weight = missing->weight,
        .time_ns = missing->time_ns,
        .duration_ns = MAX(missing->duration_ns, 1),
    };
    if (session_window_is_all(window))
        return true;
    if (spread.count == 0 || !session_sample_clip(&spread, window))
        return false;
    missing->weight = spread.weight;
    missing->time_ns = spread.time_ns;
    missing->duration_ns = spread.duration_ns;
    return true;
}

/* Brings the record's time, if it has one, to Unix time, and says whether it is wanted. */
static bool place_in_time(const struct reader *reader, struct session_record *record,
                          uint64_t anchor_ns)
{
    struct session_timing timing = session_record_timing(record);
    uint64_t *time_ns = timing.time_ns;
    if (time_ns == NULL)
        return true;

    switch (record->type) {
    case SESSION_USAGE:
    case SESSION_LEFT_OUT:
    case SESSION_WAKEUP:
        *time_ns += anchor_ns;
        return overlaps(reader->window, *time_ns, timing.duration_ns);
    case SESSION_MISSING_FRAMES:
        *time_ns += anchor_ns;
        return clip_missing_frames(&record->missing, reader->window);
    default:
        break;
    }

    /* The other types may come from a source that has no times. */
    if (*time_ns == 0)
        return session_window_is_all(reader->window);
    *time_ns += anchor_ns;
    if (session_window_is_all(reader->window))
        return true;
    if (record->type == SESSION_SAMPLE && record->sample.duration_ns > 0)
        return session_sample_clip(&record->sample, reader->window);
    return *time_ns >= reader->window.since_ns && *time_ns < reader->window.until_ns;
}

static bool read_records(struct reader *reader, const struct block_header *header, GError **error)
{
    struct cursor bytes = cursor_over(reader->plain, header->plain_size);
    session_codec_restart(&reader->codec);
    bool wants_details = false;

    while (cursor_left(&bytes) > 0) {
        struct session_record record;
        if (!session_decode(&reader->codec, &bytes, &record, error))
            return false;
        if (record.type == 0)
            continue;
        if (record.type == SESSION_OFFSET && record.offset.file_offset != reader->offset)
            return fail(error, ERROR_MALFORMED, "a block is missing or out of place");
        if (record.type == SESSION_OFFSET)
            continue;
        if (reader->codec.counts[SESSION_RUN] != 1 || reader->has_ended ||
            session_type_is_timed(record.type) != (header->kind == BLOCK_TIMED))
            return fail(error, ERROR_MALFORMED, "a record is out of place");

        reader->has_totals |= record.type == SESSION_TOTALS && record.totals.wall_ns != 0;
        reader->has_ended = record.type == SESSION_END;
        reader->outcome->is_continued = reader->has_ended && record.end.is_continued != 0;
        bool is_detail = session_type_is_detail(record.type);
        bool is_kept =
            is_detail ? wants_details : place_in_time(reader, &record, header->anchor_ns);
        wants_details = is_kept && (is_detail || record.type == SESSION_SAMPLE);
        if (is_kept)
            reader->sink.put(reader->sink.context, &record);
    }
    return true;
}

/* In Unix time; 0 and 0 unless the block has records with times. */
static struct session_window span_of(const struct block_header *header)
{
    if (header->kind != BLOCK_TIMED || header->first_ns == 0)
        return (struct session_window){.since_ns = 0, .until_ns = 0};
    return (struct session_window){
        .since_ns = header->first_ns + header->anchor_ns,
        .until_ns = header->last_ns + header->anchor_ns,
    };
}

static bool is_wanted(const struct reader *reader, const struct block_header *header)
{
    if (header->kind != BLOCK_TIMED)
        return header->kind == BLOCK_DEFINITIONS;

    /* A damaged perf.data can give times that wrap around, and those samples must still count. */
    if (session_window_is_all(reader->window))
        return true;
    if (header->first_ns == 0)
        return false;

    struct session_window span = span_of(header);
    return span.until_ns >= reader->window.since_ns && span.since_ns < reader->window.until_ns;
}

static bool decompress(struct reader *reader, const struct block_header *header, GError **error)
{
    struct segment_outcome *outcome = reader->outcome;
    *(header->kind == BLOCK_TIMED ? &outcome->timed_size : &outcome->definitions_size) +=
        header->plain_size;
    if (outcome->definitions_size > DEFINITIONS_SIZE_MAX)
        return fail(error, ERROR_MALFORMED, "its definitions are over the limit of 512 MiB");
    if (outcome->definitions_size + outcome->timed_size >
        BLOCK_SIZE_MAX + GROWTH_MAX * (reader->offset + header->stored_size))
        return fail(error, ERROR_MALFORMED, "it grows past the limit of %d times its size",
                    GROWTH_MAX);

    reader->plain = g_realloc(reader->plain, header->plain_size);
    size_t size = ZSTD_decompressDCtx(reader->decompressor, reader->plain, header->plain_size,
                                      reader->stored, header->stored_size);
    if (size != header->plain_size)
        return fail(error, ERROR_MALFORMED, "a block is damaged (%s)",
                    ZSTD_isError(size) ? ZSTD_getErrorName(size) : "wrong size");
    return true;
}

/* These two return false without setting `error` where the file simply stops. */
static bool read_at(const struct reader *reader, void *buffer, size_t size, uint64_t offset,
                    GError **error)
{
    return file_read_at(reader->fd, buffer, size, offset) ||
           (errno != ENODATA && fail_errno(error, "it cannot be read"));
}

static bool read_block(struct reader *reader, GError **error)
{
    uint8_t bytes[BLOCK_HEADER_SIZE];
    struct block_header header;
    if (!read_at(reader, bytes, sizeof bytes, reader->offset, error) ||
        !block_header_decode(bytes, &header, error))
        return false;

    /* After the totals come the last samples, and then the block with the end record. */
    reader->outcome->has_all_samples = reader->has_totals && header.kind == BLOCK_DEFINITIONS;

    uint64_t body = reader->offset + sizeof bytes;
    reader->stored = g_realloc(reader->stored, header.stored_size);
    if (is_wanted(reader, &header) &&
        (!read_at(reader, reader->stored, header.stored_size, body, error) ||
         !decompress(reader, &header, error) || !read_records(reader, &header, error)))
        return false;

    /* The time of a block that is cut or damaged is not part of what the segment covers. */
    session_window_widen(&reader->outcome->span, span_of(&header));
    reader->offset = body + header.stored_size;
    return true;
}

/* Finds the block that a complete segment ends with, and the span in its header. */
static bool find_last_block(const struct reader *reader, uint64_t *offset,
                            struct session_window *span)
{
    uint8_t tail[LAST_BLOCK_SIZE_MAX];
    if (reader->outcome->size < sizeof tail ||
        !file_read_at(reader->fd, tail, sizeof tail, reader->outcome->size - sizeof tail))
        return false;

    for (size_t body = BLOCK_HEADER_SIZE; body < sizeof tail; body++) {
        struct block_header header;
        if (block_header_decode(tail + body - BLOCK_HEADER_SIZE, &header, NULL) &&
            header.kind == BLOCK_DEFINITIONS && header.stored_size == sizeof tail - body) {
            *span = (struct session_window){
                .since_ns = header.first_ns + header.anchor_ns,
                .until_ns = header.last_ns + header.anchor_ns,
            };
            *offset = reader->outcome->size - header.stored_size - BLOCK_HEADER_SIZE;
            return header.first_ns != 0;
        }
    }
    return false;
}

static void read_blocks(struct reader *reader, GError **damage)
{
    struct session_window span, window = reader->window;
    uint64_t last_offset;
    if (!session_window_is_all(window) && find_last_block(reader, &last_offset, &span) &&
        (span.until_ns < window.since_ns || span.since_ns >= window.until_ns)) {
        reader->outcome->span = span;
        if (!read_block(reader, damage))
            return;
        reader->offset = MAX(reader->offset, last_offset);
    }
    while (!reader->has_ended && read_block(reader, damage))
        continue;
    if (reader->has_ended && *damage == NULL && reader->offset < reader->outcome->size)
        fail(damage, ERROR_MALFORMED, "something follows its end");
}

/* Whether what an unfinished segment lacks could have been in the window. */
static bool may_lack_some(const struct reader *reader, const struct stat *status)
{
    const struct segment_outcome *outcome = reader->outcome;
    return outcome->span.until_ns <= reader->window.until_ns &&
           (outcome->state == SEGMENT_GROWING ||
            timespec_to_ns(status->st_mtim) + UNWRITTEN_NS_MAX >= reader->window.since_ns);
}

static bool has_writer(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

bool session_read_segment(const char *path, struct session_window window, struct session_sink sink,
                          struct segment_outcome *outcome, GError **error)
{
    struct stat status;
    __attribute__((cleanup(clear_reader))) struct reader reader = {
        .fd = file_open_regular(path, &status, error),
        .window = window,
        .sink = sink,
        .outcome = outcome,
    };
    if (reader.fd < 0 && lstat(path, &status) != 0 && errno == ENOENT) {
        g_clear_error(error);
        *outcome = (struct segment_outcome){.state = SEGMENT_COMPLETE};
        return true;
    }
    if (reader.fd < 0)
        return false;

    /* Ask first: a writer that finishes while we read must not be taken for dead. */
    *outcome = (struct segment_outcome){
        .state = has_writer(reader.fd) ? SEGMENT_GROWING : SEGMENT_CUT,
        .size = (uint64_t)status.st_size,
    };

    g_autoptr(GError) damage = NULL;
    uint8_t header[SEGMENT_HEADER_SIZE];
    if (read_at(&reader, header, sizeof header, 0, &damage) &&
        segment_header_check(header, &damage)) {
        reader.offset = sizeof header;
        reader.decompressor = ZSTD_createDCtx();
        read_blocks(&reader, &damage);
    }

    if (damage != NULL && error_is(damage, ERROR_UNSUPPORTED))
        return fail(error, ERROR_UNSUPPORTED, "cannot read %s: %s", path, damage->message);
    if (damage != NULL) {
        outcome->state = SEGMENT_DAMAGED;
        outcome->damage =
            g_strdup_printf("%s, at byte %" G_GUINT64_FORMAT, damage->message, reader.offset);
    } else if (reader.has_ended || !may_lack_some(&reader, &status)) {
        outcome->state = SEGMENT_COMPLETE;
    }
    return true;
}
