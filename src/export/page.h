/* The viewer in web/ and a profile, as one HTML file that needs nothing else.
 * The profile is embedded as base64 (see page_data.h), so no name can be taken for markup. */
#pragma once

#include "annotate/source_text.h"

#include <stdio.h>

struct page_request {
    const profile_slice *slice; /* the selected one of a profile; see page_adapt_query() */
    const profile_slice *base;  /* likewise, of an earlier one to compare with; or NULL */
    bool has_code;              /* whether to include source text and assembly */
    struct source_search search;

    /* The options and words that selected the profiles, for the command line that the page gives;
     * or NULL. */
    char *const *selecting_words;
};

/* Makes a query want all that the page shows. */
void page_adapt_query(struct profile_query *query);

/* Returns the page. Fails if there are no samples, or `base` lacks one of the events. */
GString *export_page(const struct page_request *request, GError **error);
