/* Records to bytes and back. One table describes each record's fields, for both directions. */
#pragma once

#include "base/cursor.h"
#include "session/record.h"

/* The state of one segment's stream. A zeroed one is ready, and must be cleared after use. */
typedef struct {
    uint32_t counts[SESSION_TYPES]; /* of records; but of stacks for SESSION_STACK */
    uint64_t previous[5];           /* bases of the fields that are stored as differences */
    GString *body;                  /* of the record last encoded */
    GArray *frames;                 /* of the stack last decoded */
    GArray *depths;                 /* of every stack decoded */
} session_codec;

void session_codec_clear(session_codec *codec);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(session_codec, session_codec_clear)

/* Whether records of `type` have a time, and so go in the blocks that a reader may skip. */
static inline bool session_type_is_timed(enum session_type type)
{
    return type == SESSION_SAMPLE || type == SESSION_LOSS || type == SESSION_USAGE ||
           type == SESSION_LEFT_OUT || type == SESSION_MISSING_FRAMES || type == SESSION_WAKEUP ||
           type == SESSION_ALLOCATION || type == SESSION_RELEASE || session_type_is_detail(type);
}

/* Must be called at the start of each block of timed records. */
void session_codec_restart(session_codec *codec);

/* Appends `record` to `out`. Text past SESSION_TEXT_MAX is cut. */
void session_encode(session_codec *codec, const struct session_record *record, GString *out);

/* Decodes the next record, and checks its references and limits. The record borrows from the bytes
 * and from `codec`, until the next call. One that this version does not know gets type 0. */
bool session_decode(session_codec *codec, struct cursor *bytes, struct session_record *record,
                    GError **error);
