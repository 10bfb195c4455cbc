#include "tools/default_directory.h"

#include "base/error.h"
#include "base/permission.h"
#include "daemon/settings.h"
#include "session/place.h"
#include "session/store.h"
#include "tools/tool.h"

#define SAMPLES_HERE SESSION_DEFAULT_DIRECTORY "/samples"

/* Only the relative path works if a directory above this one may not be searched. */
static char *directory_here(void)
{
    g_autofree char *absolute = g_canonicalize_filename(SESSION_DEFAULT_DIRECTORY, NULL);
    return g_strdup(permission_hides(absolute) ? SESSION_DEFAULT_DIRECTORY : absolute);
}

/* Returns NULL without an error if opcontrol saved none but the system's. */
static char *saved_directory(GError **error)
{
    g_autoptr(daemon_settings) settings =
        settings_check_visible(error) ? settings_load(SETTINGS_ACTIVE, error) : NULL;
    if (settings != NULL)
        return g_strdup(settings->values[SETTING_SESSION_DIR]);
    g_prefix_error(error, "the session directory that opcontrol saved is not known: ");
    return NULL;
}

char *default_directory_find(bool *is_saved, GError **error)
{
    *is_saved = false;
    bool is_here = g_file_test(SESSION_DEFAULT_DIRECTORY, G_FILE_TEST_IS_DIR);
    if (is_here &&
        (g_file_test(SAMPLES_HERE, G_FILE_TEST_IS_DIR) || permission_hides(SAMPLES_HERE)))
        return directory_here();

    g_autoptr(GError) obstacle = NULL;
    bool is_visible = permission_check_visible(SESSION_DEFAULT_DIRECTORY, &obstacle);
    char *directory = saved_directory(is_visible ? &obstacle : NULL);
    *is_saved = directory != NULL;
    if (directory == NULL && obstacle != NULL &&
        !g_file_test(SESSION_SYSTEM_DIRECTORY, G_FILE_TEST_IS_DIR)) {
        g_propagate_error(error, g_steal_pointer(&obstacle));
        return NULL;
    }

    if (obstacle != NULL)
        tool_say("warning: %s", obstacle->message);
    if (directory != NULL)
        return directory;
    return is_here ? directory_here() : g_strdup(SESSION_SYSTEM_DIRECTORY);
}
