#include "daemon/bare_limits.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <inttypes.h>

/* It has a line "OPTION=VALUE UNIX_NS" for each limit, and is absent if there is none. */
#define FILE_NAME "limits_set"

enum { FILE_SIZE_MAX = 4096 };

static const struct limit {
    enum setting which;
    const char *option, *unit, *other_unit, *other_suffix;
} all_limits[] = {
    {
        .which = SETTING_MAX_AGE,
        .option = "--max-age",
        .unit = "seconds",
        .other_unit = "days",
        .other_suffix = "d",
    },
    {
        .which = SETTING_MAX_SIZE,
        .option = "--max-size",
        .unit = "bytes",
        .other_unit = "kilobytes",
        .other_suffix = "K",
    },
};

GStrv bare_limits_describe(const daemon_settings *settings)
{
    g_autoptr(GStrvBuilder) sentences = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(all_limits); i++) {
        const struct limit *limit = &all_limits[i];
        const char *value = settings_get(settings, limit->which);
        if (!text_is_decimal(value))
            continue;
        g_autofree char *sentence = g_strdup_printf(
            "Note: %s=%s has no unit, so it means %s %s; for %s, write %s%s. Without a unit, it "
            "deletes nothing that was recorded before it was set.",
            limit->option, value, value, limit->unit, limit->other_unit, value,
            limit->other_suffix);
        g_strv_builder_add(sentences, sentence);
    }
    return g_strv_builder_end(sentences);
}

static char *path_of(const daemon_settings *settings)
{
    return g_build_filename(settings_get(settings, SETTING_SESSION_DIR), FILE_NAME, NULL);
}

/* A file that is missing or damaged remembers nothing, which errs on the side of keeping. */
static char *load(const char *path)
{
    g_autoptr(GBytes) bytes = file_read_whole(path, FILE_SIZE_MAX, NULL, NULL);
    return g_strdup(bytes != NULL ? g_bytes_get_data(bytes, NULL) ?: "" : "");
}

static bool store(const char *path, const char *old_text, const char *text, GError **error)
{
    if (g_str_equal(text, old_text) || (text[0] == '\0' && path_remove(path, 0)))
        return true;
    return path_replace(path, text, strlen(text), 0600, error);
}

/* Returns when `text` says that `limit` was set to `value`, or 0. */
static uint64_t find_moment(const char *text, const struct limit *limit, const char *value)
{
    g_autofree char *prefix = g_strconcat(limit->option, "=", value, " ", NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    /* What follows the last newline is no whole line. */
    for (char **line = lines; line[0] != NULL && line[1] != NULL; line++) {
        uint64_t unix_ns;
        if (g_str_has_prefix(*line, prefix) &&
            text_to_number(*line + strlen(prefix), 1, UINT64_MAX, &unix_ns))
            return unix_ns;
    }
    return 0;
}

static void append_moment(GString *text, const struct limit *limit, const char *value,
                          uint64_t unix_ns)
{
    g_string_append_printf(text, "%s=%s %" PRIu64 "\n", limit->option, value, unix_ns);
}

bool bare_limits_date(const daemon_settings *settings, uint64_t now_unix_ns,
                      struct retention_limits *limits, GError **error)
{
    g_autofree char *path = path_of(settings), *old_text = load(path);
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(all_limits); i++) {
        const struct limit *limit = &all_limits[i];
        const char *value = settings_get(settings, limit->which);
        uint64_t *from_ns =
            limit->which == SETTING_MAX_AGE ? &limits->age_from_ns : &limits->bytes_from_ns;
        *from_ns = 0;
        if (text_is_decimal(value)) {
            *from_ns = find_moment(old_text, limit, value) ?: now_unix_ns;
            append_moment(text, limit, value, *from_ns);
        }
    }
    return store(path, old_text, text->str, error);
}

void bare_limits_forget_changed(const daemon_settings *before, const daemon_settings *after)
{
    g_autofree char *path = path_of(after), *old_text = load(path);
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(all_limits); i++) {
        const struct limit *limit = &all_limits[i];
        const char *value = settings_get(after, limit->which);
        uint64_t unix_ns = find_moment(old_text, limit, value);
        if (unix_ns != 0 && g_str_equal(value, settings_get(before, limit->which)))
            append_moment(text, limit, value, unix_ns);
    }
    store(path, old_text, text->str, NULL);
}
