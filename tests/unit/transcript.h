/* One segment of the record stream, as text that says what the records mean. It is made when the
 * segment is complete, so the order of definitions and names does not show in it. A record that
 * refers to something not yet defined in the segment fails the test.
 *
 * First come the samples, in the order written:
 *
 *     TIME PID/TID COMM APPLICATION [OPTION...] [STATE COUNT WEIGHT DURATION] ROOT: FRAMES
 *
 * Times are in milliseconds, and a file goes by the last part of its path. The options are cgroup,
 * cpu, event and weight, each left out if it is none or 1. The state and what follows it are given
 * only for a wait. Frames are innermost first, each as IMAGE+OFFSET and any name. A return address
 * has '<' before it, and any other frame but the first has '!'.
 *
 * A language's frame is FUNCTION:LINE, and how it was run if it was not interpreted. If a sample
 * has its native frames as a stack of their own, that is on the next line.
 *
 * Then come the processes, if they were asked for, the losses, the weights that lack a language's
 * frames, and the notes. */
#pragma once

#include "session/record.h"

/* The names of enum session_stack_root and of enum session_state, each list ending with NULL. */
extern const char *const transcript_roots[], *const transcript_states[];

typedef struct transcript transcript;

transcript *transcript_new(void);
struct session_sink transcript_sink(transcript *self);

struct transcript_parts {
    bool processes;
    bool waits; /* in place of the samples: each record's wait as of its end, and then the wake-ups
                 */
};

/* Appends the text to `out`, and frees the transcript. */
void transcript_finish(transcript *self, struct transcript_parts parts, GString *out);
