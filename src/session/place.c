#include "session/place.h"

#include "base/permission.h"
#include "session/store.h"

static bool may_be_directory(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR) || permission_hides(path);
}

bool session_is_at(const char *path)
{
    g_autofree char *files = g_build_filename(path, "{root}", NULL);
    g_autofree char *kernel = g_build_filename(path, "{kern}", NULL);
    g_auto(GStrv) segments = session_list_segments(path, NULL);
    return (segments != NULL && segments[0] != NULL) || g_file_test(files, G_FILE_TEST_IS_DIR) ||
           g_file_test(kernel, G_FILE_TEST_IS_DIR);
}

char *session_find(const char *place, const char *name, bool *is_archive)
{
    static const struct {
        const char *folder;
        bool is_archive;
    } layouts[] = {
        {.folder = "samples"},
        {.folder = SESSION_SYSTEM_DIRECTORY "/samples", .is_archive = true},
        {.folder = SESSION_DEFAULT_DIRECTORY "/samples"},
        {.folder = ""},
    };

    *is_archive = false;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        g_autofree char *path = g_build_filename(place, layouts[i].folder, name, NULL);
        if (may_be_directory(path)) {
            *is_archive = layouts[i].is_archive;
            return g_steal_pointer(&path);
        }
    }
    return NULL;
}
