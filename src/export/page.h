/* The viewer in web/ and a profile, as one HTML file that needs nothing else.
 *
 * The profile is embedded as base64, so no name can be taken for markup. Inside that is gzip, and
 * inside that a line of JSON, then the columns of page_tree.h and page_samples.h as LEB128 numbers.
 * web/profile.js reads it, and declares the types of the JSON. */
#pragma once

#include "profile/source_text.h"

#include <stdio.h>

struct page_request {
    struct profile *profile; /* with its moments */
    struct profile *base;    /* an earlier one to compare with, also with its moments; or NULL */
    bool has_code;           /* whether to include source text and assembly */
    struct source_search search;
};

/* Returns the page. Fails only if `base` lacks one of the profile's events. */
GString *render_page(const struct page_request *request, GError **error);
