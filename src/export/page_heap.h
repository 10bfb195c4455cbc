/* The curve of live bytes that a page draws above its timeline. */
#pragma once

#include "profile/profile.h"

#include <jansson.h>

/* Returns the highest live bytes, of all processes together, in each of some hundreds of equal
 * parts of `span`. The list is empty if the profile has no heap. */
json_t *page_heap_curve(const struct profile *profile, struct session_window span);
