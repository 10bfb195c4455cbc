#include "base/error.h"

#include <errno.h>

/* G_DEFINE_QUARK() keeps the quark in a plain variable, on which threads would race. They would
 * also race on a lock that GLib sets up for its first error, so that error is made here. */
GQuark opsis_error_quark(void)
{
    static gsize quark;
    if (g_once_init_enter(&quark)) {
        GQuark made = g_quark_from_static_string("opsis_error");
        g_error_free(g_error_new_literal(made, ERROR_SYSTEM, ""));
        g_once_init_leave(&quark, made);
    }
    return (GQuark)quark;
}

bool fail(GError **error, enum opsis_error code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(OPSIS_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

static enum opsis_error code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case ESRCH:
        return ERROR_NO_PROCESS;
    case EACCES:
    case EPERM:
        return ERROR_DENIED;
    default:
        return ERROR_SYSTEM;
    }
}

bool fail_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(error, code_of_errno(number), "%s: %s", what, g_strerror(number));
}

bool fail_with_remedy(GError **error, const char *remedy)
{
    if (error != NULL && *error != NULL) {
        g_autofree char *cause = (*error)->message;
        (*error)->message = g_strconcat(cause, "; ", remedy, NULL);
    }
    return false;
}
