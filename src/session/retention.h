/* Keeps the current session within limits of size and age, by deleting its oldest segments. Saved
 * sessions, and a segment that is being written, are never touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct retention_limits {
    uint64_t bytes;
    uint64_t segment_bytes; /* the room to leave for the segment that is being written */
    uint64_t age_ns;        /* since a segment was last written to */
};

struct retention {
    const char *directory; /* the session directory */
    struct retention_limits limits;

    /* What it last saw; zero at first: */
    uint64_t changed_ns; /* the time of the session's directory */
    uint64_t due_ns;     /* when to look again, even if that is the same */
};

/* Takes one system call if there is nothing to do, so it can be called every second. */
void retention_enforce(struct retention *self, uint64_t now_unix_ns);
