/* The error domain of every library. A message names the cause and, where there is one, the remedy;
 * the code is for the few callers that carry on after some kinds of failure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define OPSIS_ERROR (opsis_error_quark())
GQuark opsis_error_quark(void);

enum opsis_error {
    ERROR_USAGE,       /* the request itself makes no sense */
    ERROR_MALFORMED,   /* input is damaged, or past a documented limit */
    ERROR_UNSUPPORTED, /* valid, but beyond this machine or this build */
    ERROR_NOT_FOUND,
    ERROR_NO_PROCESS,
    ERROR_DENIED,
    ERROR_SYSTEM, /* any other failed system call */
};

/* Sets `error`, and returns false so that a caller can `return fail(...)`. */
bool fail(GError **error, enum opsis_error code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Likewise, but takes the code from errno and appends errno's description to the message. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends "; `remedy`" to the message of an error that is already set. Returns false. */
bool fail_with_remedy(GError **error, const char *remedy);

static inline bool error_is(const GError *error, enum opsis_error code)
{
    return g_error_matches(error, OPSIS_ERROR, (int)code);
}
