/* One image of an OProfile session. Its files hold no names, so those come from the binary as it
 * is now, which is known to be the right one only by its time. */
#pragma once

#include "base/idmap.h"
#include "image/binary.h"
#include "image/finder.h"
#include "import/oprofile_path.h"
#include "session/record.h"

/* How images are named, and where their records go. See oprofile_session_read(). */
struct oprofile_request {
    const image_finder *finder;
    bool exact_symbols;
    struct session_sink sink;
};

struct oprofile_image {
    uint32_t number; /* in the record stream; 0 until it is defined */
    enum session_image_kind kind;
    char *path;

    /* From its sample files: */
    bool has_samples, is_kernel, times_differ;
    uint64_t mtime_s, recorded_s;

    binary *code;
    GArray *layout;
    symtab *symbols; /* by ELF address; NULL if there are none, or `code` is to be asked */
    bool asks_code;
    idmap named; /* starts of the symbols that have been written */
};

/* Makes the image that `place` in the session's directory stands for. */
struct oprofile_image *oprofile_image_new(const struct oprofile_place *place, const char *session);

/* Takes a struct oprofile_image. */
void oprofile_image_free(void *data);

/* Reads its binary, and writes the records that define it, as image `number`. */
void oprofile_image_define(struct oprofile_image *image, uint32_t number,
                           const struct oprofile_request *request);

/* Writes the symbol at `offset`, unless there is none or that has been done. */
void oprofile_image_name(struct oprofile_image *image, uint64_t offset, struct session_sink sink);
