/* The page's list of the longest waits, with what ended each. */
#pragma once

#include "export/page_parts.h"

/* Returns what web/head.js calls Waits; or null if waiting was not recorded, or the page has no
 * timeline. Call it once the samples have been written. */
json_t *page_waits(const struct page_parts *parts);
