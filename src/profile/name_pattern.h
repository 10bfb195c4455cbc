/* A user's regular expression for the names of functions. Neither it nor the names can make a
 * report run for long. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct name_pattern name_pattern;

/* `text` is in Perl's syntax, and `option` is what messages call it. Both are borrowed. */
name_pattern *name_pattern_new(const char *option, const char *text, GError **error);

/* Takes a name_pattern, or NULL. */
void name_pattern_free(void *data);

/* Whether the expression matches some of `name`, or is just that name. Once it has taken too long,
 * this returns false at once, and name_pattern_check() fails. */
bool name_pattern_matches(name_pattern *pattern, const char *name);

bool name_pattern_check(const name_pattern *pattern, GError **error);
