#include "profile/recorded_text.h"

#include "base/text.h"

bool recorded_by_perf(const struct session_run *run)
{
    return g_str_has_prefix(run->writer, "perf");
}

bool recorded_with_driver(const struct session_run *run)
{
    return strstr(run->unwinder, "by the driver") != NULL;
}

char *recorded_name_without_process(const struct session_image *image)
{
    const char *name = text_base_name(image->path), *process = strstr(name, " (tgid:");
    return process != NULL ? g_strndup(name, (size_t)(process - name)) : g_strdup(name);
}
