/* Gives numbers to threads, images, frames and stacks, and defines each in the record stream the
 * first time that a sample needs it, along with the name of every function that a frame is in. */
#pragma once

#include "track/code_image.h"
#include "track/task_table.h"

struct code_frame {
    struct code_image *image;
    uint64_t file_offset;
    bool is_return;
    uint32_t number; /* from scribe_provisional_frame(); otherwise 0 */
};

typedef struct scribe scribe;

scribe *scribe_new(void);
void scribe_free(scribe *self);

/* Starts a segment that has no images or threads yet. It must be called before anything else. */
void scribe_begin_segment(scribe *self, struct session_sink sink);

/* Whether the segment has so many definitions that it is time for another. Going on to a new one
 * bounds the memory of a recording, however long it is. */
bool scribe_is_full(const scribe *self);

/* Says that images may be freed before the next call. */
void scribe_forget_images(scribe *self);

uint32_t scribe_thread(scribe *self, struct thread *thread, const char *cgroup);

/* Reports that the application or command line of `process` was just learnt. */
void scribe_update_process(scribe *self, const struct process *process);

/* Defines a frame that is like no other, and returns its number. */
uint32_t scribe_provisional_frame(scribe *self, const struct code_frame *frame);

/* For those who write records of their own: which segment this is; an image's number; whether this
 * is the first time in the segment that `key` is asked about; and the way in, with the bytes of
 * text in the record. */
uint32_t scribe_segment(const scribe *self);
uint32_t scribe_image(scribe *self, struct code_image *image);
bool scribe_is_first(scribe *self, struct code_image *image, uint64_t key);
void scribe_put(scribe *self, const struct session_record *record, size_t text_bytes);

/* Returns the number of the stack of `count` frames, innermost first, under `root`. */
uint32_t scribe_stack(scribe *self, enum session_stack_root root, const struct code_frame *frames,
                      size_t count);
