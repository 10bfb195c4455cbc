/* A program may copy its text into anonymous memory, to have it in huge pages. */
#pragma once

#include "track/address_space.h"
#include "track/task_event.h"

/* Gives an image to `mapping`, which is about to join `space`, if it starts with `excerpt` where
 * the file that it replaces or adjoins would. */
void moved_text_recognize(const address_space *space, const uint8_t excerpt[TASK_EXCERPT_SIZE],
                          struct mapping *mapping);
