#include "base/permission.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

bool permission_hides(const char *path)
{
    struct stat status;
    return stat(path, &status) != 0 && errno == EACCES;
}

/* Returns the longest start of `path` that can be seen, and its `status`; or NULL. */
static char *visible_part(const char *path, struct stat *status)
{
    g_autofree char *part = g_strdup(path);
    while (stat(part, status) != 0) {
        g_autofree char *child = part;
        part = g_path_get_dirname(child);

        /* The working directory cannot be reached as "." if it may not be searched. */
        if (g_str_equal(part, child))
            return fstatat(AT_FDCWD, "", status, AT_EMPTY_PATH) == 0 ? g_get_current_dir() : NULL;
    }
    return g_steal_pointer(&part);
}

static char *name_of_user(uid_t user)
{
    char buffer[4096];
    struct passwd entry, *found = NULL;
    getpwuid_r(user, &entry, buffer, sizeof buffer, &found);
    return found != NULL ? g_strdup(found->pw_name) : g_strdup_printf("user %u", user);
}

bool permission_explain(const char *path, int mode, GError **error)
{
    if (error == NULL || !error_is(*error, ERROR_DENIED))
        return false;

    struct stat status;
    g_autofree char *part = visible_part(path, &status);
    if (part == NULL ||
        faccessat(AT_FDCWD, part, S_ISDIR(status.st_mode) ? mode | X_OK : mode, AT_EACCESS) == 0)
        return false;

    g_autofree char *owner = name_of_user(status.st_uid);
    g_autofree char *remedy = g_strdup_printf(
        "%s belongs to %s and has mode %04o, so %s", part, owner, status.st_mode & ALLPERMS,
        status.st_uid == geteuid() ? "change that with chmod"
                                   : "run this with sudo, or ask its owner for access");
    return fail_with_remedy(error, remedy);
}

bool permission_check_visible(const char *path, GError **error)
{
    if (!permission_hides(path))
        return true;
    fail_errno(error, "cannot look for %s", path);
    return permission_explain(path, R_OK, error);
}
