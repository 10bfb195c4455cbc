/* The value of --diff, which says what the earlier profile of a comparison is. */
#pragma once

#include <glib.h>

/* Returns the profile specification of the earlier profile, as words, or NULL on failure. `spec` is
 * the value of --diff. The words of the `later` profile narrow the earlier one too, unless `spec`
 * says otherwise. */
GStrv diff_words_parse(const char *spec, char *const *later, GError **error);
