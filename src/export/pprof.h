/* pprof's format, as `go tool pprof`, Pyroscope and most profiling services read it.
 *
 * An event gives two sample types: "samples", and then "cpu" or "wall" in nanoseconds, or else the
 * event's name with "_" for all but letters and digits. Events after the first are NAME_samples
 * and NAME. A heap's are inuse_, peak_ and alloc_, each with "objects" and "space". A cut stack has
 * the outermost frame [truncated]. All text is printable UTF-8. */
#pragma once

#include "profile/slice.h"

/* The labels that a sample can take from its thread. All are strings; empty ones are left out.
 * Samples of wall time always have "state". */
enum pprof_labels {
    PPROF_COMM = 1 << 0,   /* "comm" */
    PPROF_CGROUP = 1 << 1, /* "cgroup" */
    PPROF_IDS = 1 << 2,    /* "pid" and "tid" */
};

struct pprof_request {
    const struct profile_event *event; /* or NULL for all that have samples */
    /* Whether to give addresses, lines and inlined frames, which means reading debug information.
     * Without them stacks are merged by function, and the result is far smaller. Language frames
     * have their lines either way. */
    bool has_lines;
    unsigned labels;
    struct session_window time; /* to date it by; 0 and 0 for the time that the profile covers */

    /* What a server accepts, or 0 for no limit. */
    unsigned depth_max; /* a deeper stack loses its outer frames, and is marked as cut */
    size_t size_max;    /* bytes in one part before compression, unless it is a single sample */
};

/* Returns a GPtrArray of GBytes, each a whole gzipped profile, which together hold every sample
 * once. Without a limit on size there is exactly one. */
GPtrArray *export_pprof(const profile_slice *slice, const struct pprof_request *request);
