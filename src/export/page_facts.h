/* The page's summary of a recording: what was profiled where, and how far to trust it. */
#pragma once

#include "profile/slice.h"

#include <jansson.h>

/* Returns what web/profile.js calls a Recording. */
json_t *page_facts(const profile_slice *slice);

/* Returns the caveats, as profile_judge() finds them. `base` may be NULL. */
json_t *page_caveats(const profile_slice *slice, const profile_slice *base);
