/* Finds the file behind each mapping, while it still exists, and keeps it open.
 *
 * A path proves nothing: the file may have been deleted or rebuilt, or lie in a container. So the
 * pool tries each way to the file in turn, and accepts only one with the mapping's build ID or
 * inode. A pool belongs to one thread, and owns its images. */
#pragma once

#include "track/code_image.h"
#include "track/task_event.h"

typedef struct image_pool image_pool;

/* With `is_live`, the events are about processes that exist now, which /proc can be asked about. */
image_pool *image_pool_new(bool is_live);
void image_pool_free(image_pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(image_pool, image_pool_free)

/* Returns the image for a TASK_MAP or TASK_FOUND event, or NULL for anonymous memory. A file that
 * cannot be had still gives an image, with a problem. `mapped_unix_ns` is when the mapping was
 * made, or at least in place: a file without a build ID that changed after that is not used. */
struct code_image *image_pool_find(image_pool *pool, const struct task_event *event,
                                   uint64_t mapped_unix_ns);

/* Frees the images that have not been marked `is_mapped` for a few calls, and the tables of those
 * not marked `is_sampled`. No other thread may be using any. */
void image_pool_tidy(image_pool *pool);
