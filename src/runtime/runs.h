/* Places a language's frames in the native frames that run them, where nothing links the two.
 *
 * A *run* is the frames that one native call of an interpreter's loop runs, and that call is its
 * *runner*. A walker can tell where each run ends, and the runners are known by their addresses. So
 * the two are paired off in order. */
#pragma once

#include "runtime/runtime.h"

typedef struct {
    GArray *frames;  /* of runtime_frame; borrowed */
    GArray *runners; /* of uint32_t: indexes of native frames */
    uint32_t count;  /* of the runs that have ended */
} frame_runs;

/* `frames` must be empty. Add runners, frames and ends from the innermost outwards. */
frame_runs runs_begin(GArray *frames);
void runs_clear(frame_runs *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(frame_runs, runs_clear)

void runs_add_runner(frame_runs *self, size_t native);
void runs_add_frame(frame_runs *self, const struct runtime_function *function, uint32_t line);

static inline void runs_end_run(frame_runs *self)
{
    self->count++;
}

/* Gives each frame its native frame. Those outside the last run go with it. Returns false if the
 * runs cannot be those of the runners. */
bool runs_place(frame_runs *self, const struct runtime_sample *sample);
