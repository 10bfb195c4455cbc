/* From a command line's idea of a profile to the profile: the one way in for every reporting tool.
 */
#pragma once

#include "profile/selection.h"

struct profile_query {
    const char *session_directory; /* NULL for the default */
    const profile_selection *selection;
    struct session_window window;
    bool own_images_only;
    enum demangling demangling;
};

/* Returns the session directory that the query reads. */
char *profile_query_directory(const struct profile_query *query);

/* Reads, selects and names. Sessions that are cut or damaged give what they hold, and a warning.
 * The profile may be empty, but a selection that leaves out all of its samples is an error. */
struct profile *profile_open(const struct profile_query *query, GError **error);
