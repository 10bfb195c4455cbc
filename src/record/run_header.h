/* What a live recording says about itself and its machine at the start of each segment. */
#pragma once

#include "record/method.h"

/* `method` is borrowed. `pids` are those of a TARGET_PROCESS, as a GArray of uint32_t. `copy_size`
 * is how much of the stack the kernel copies. */
struct segment_header *run_header_new(const struct recorder_options *options,
                                      const struct method *method, const GArray *pids,
                                      size_t copy_size);

/* Accepts NULL. */
void run_header_free(struct segment_header *header);
