/* OProfile keeps no index: what a sample file holds is spelt out in its path,
 *
 *     APPLICATION/{dep}/IMAGE[/{cg}/CALLEE]/EVENT.COUNT.MASK.TGID.TID.CPU
 *
 * where each image is {root}/PATH, {kern}/NAME or {anon:NAME}/TGID.0xFIRST.0xLAST. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* For an id that was not recorded. */
#define OPROFILE_ALL UINT32_MAX

struct oprofile_place {
    enum { PLACE_NONE, PLACE_FILE, PLACE_KERNEL, PLACE_ANONYMOUS } kind;
    char *name;      /* as reports show it */
    uint64_t start;  /* of anonymous memory... */
    char *code_file; /* ...and where its .jo file would be, relative to the session */
};

typedef struct {
    struct oprofile_place application, image, callee;
    char *event;
    uint64_t count, unit_mask, tgid, tid, cpu;
} oprofile_path;

/* Whether `text`, which is relative to the session, is where a sample file would be. */
bool oprofile_path_is_for_samples(const char *text);

/* Parses `text` into a zeroed `path`, which must be cleared either way. */
bool oprofile_path_parse(oprofile_path *path, const char *text);

void oprofile_path_clear(oprofile_path *path);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(oprofile_path, oprofile_path_clear)
