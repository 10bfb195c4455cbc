/* The page's listings: the source lines and instructions of the hottest functions. The page sums
 * their heat itself, so that its filters apply, and knows each of their addresses that is in
 * some stack as a "spot". */
#pragma once

#include "export/page.h"
#include "export/page_labels.h"

/* Sets "listings" and "spots". Returns the spot of each frame of the later profile, counted from 1,
 * or 0 if it is in no listing. Free it with g_free(). */
uint32_t *page_code_write(const struct page_request *request, page_labels *labels, json_t *head);
