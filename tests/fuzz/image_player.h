/* Has a runtime attach to a memory image, and walk and name its samples. It aborts if the runtime
 * breaks a promise of runtime.h.
 *
 * An image has no files, so where the recorder would follow a native rule, the player goes on from
 * the next frame that the sample lists. */
#pragma once

#include "memory_image.h"

/* The first part is what is played, and may be changed between any two calls. */
struct image_player {
    struct runtime_exports *exports;
    struct image_thread thread;
    GArray *natives;            /* of image_native */
    struct image_layer patches; /* above the memory of the sample */
    uint64_t unmapped_page;     /* or 0 */
    bool is_gone;

    const struct memory_image *image;
    runtime_process *process; /* NULL until it is attached */
    runtime_memory *memory;
    uint64_t reading_count;
    struct walker_host host;
    GArray *walked; /* of runtime_native */
    GArray *frames; /* of runtime_frame */
};

/* What a sample is named from. */
enum image_view {
    VIEW_WHOLE,
    VIEW_CUT,      /* the inner half of the stack */
    VIEW_NO_NOTES, /* as if the kernel had followed frame pointers; or a capture had no texts */
    VIEW_FLAT,     /* the innermost address; or for a capture, no native frame */
};

struct image_player *image_player_new(const struct memory_image *image);
void image_player_free(struct image_player *self);

/* Turns to a sample, and undoes all changes but those to the exports. */
void image_player_load(struct image_player *self, const struct image_sample *sample);

/* Tries only once. Returns whether the runtime is attached. */
bool image_player_attach(struct image_player *self);

/* Begins `host` again, with what a capture may need of `thread`. */
void image_begin_capture(struct walker_host *host, const struct image_thread *thread);

/* Returns whether there is anything to name. */
bool image_player_walk(struct image_player *self);

/* Leaves the frames of the last walk in `frames`. */
void image_player_name(struct image_player *self, enum image_view view);

/* Appends a line with those frames. */
void image_player_describe(const struct image_player *self, GString *text);

/* Plays each sample as it is, and returns a line of frames for each; or "" if it cannot attach. */
char *image_describe(const struct memory_image *image);
