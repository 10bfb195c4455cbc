/* Limits of retention that were given as bare numbers.
 *
 * --max-age=7 means seconds, and --max-size=500000 bytes. Whoever meant days or kilobytes must not
 * lose the history, so such a limit applies only to what was recorded after it was set. That moment
 * is when a daemon first ran with it. It is kept in DIR/limits_set, since the settings may have
 * been edited by hand or given as options, and the daemon may be unable to write to its home. */
#pragma once

#include "daemon/settings.h"
#include "session/retention.h"

/* Returns a sentence for each such limit in `settings`, which says how it is taken. */
GStrv bare_limits_describe(const daemon_settings *settings);

/* Sets the moments in `limits` from which each applies, and remembers those that are new as
 * `now_unix_ns`. Fails if they cannot be remembered; `limits` is set even so. */
bool bare_limits_date(const daemon_settings *settings, uint64_t now_unix_ns,
                      struct retention_limits *limits, GError **error);

/* Forgets when a limit was set if `after` changes it, so that going back to an earlier value counts
 * as setting it anew. */
void bare_limits_forget_changed(const daemon_settings *before, const daemon_settings *after);
