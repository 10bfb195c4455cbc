/* oparchive: gathers a profile and all that it needs, for another machine or a later day. */
#include "base/error.h"
#include "export/archive.h"
#include "render/classic.h"
#include "tools/reader.h"
#include "tools/source_options.h"
#include "tools/tool.h"

#include <stdlib.h>

struct settings {
    struct reader_options reader;
    struct source_options sources;
    const char *directory;
    bool list;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"output-directory", 'o', "DIR", "the archive, which is made or added to",
         .text = &s->directory},
        {"list-files", 'l', NULL, "only list the files that would be copied", .flag = &s->list},
        {"exclude-dependent", 'x', NULL, "leave out libraries and the kernel",
         .flag = &s->reader.query.own_images_only},
        {0},
    };
    reader_options_init(&s->reader, "session-dir");
    source_options_init(&s->sources, false);
    struct option_syntax syntax = {
        .usage = "-o DIR [OPTION]... [PROFILE SPECIFICATION]...",
        .summary =
            "Copies samples, binaries, debug files and sources into DIR, which any reader then\n"
            "opens as archive:DIR, on any machine.",
        .tables = (const struct option_spec *[]){table, s->sources.table, s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    return tool_start("oparchive", syntax, EXIT_FAILURE, argc, argv);
}

static void say_where_samples_go(const struct profile *profile)
{
    g_autofree char *above = g_build_filename(
        g_array_index(profile->origins, struct profile_origin, 0).session, "../..", NULL);
    g_autofree char *directory = g_canonicalize_filename(above, NULL);
    if (g_str_has_suffix(directory, SESSION_SYSTEM_DIRECTORY))
        return;
    tool_say("NOTE: The sample data in this archive is located at %s", directory);
    tool_say("and is being moved to the standard location of " SESSION_SYSTEM_DIRECTORY "/.");
}

static bool archive(struct settings *s, char **words, GError **error)
{
    g_autofree char *resolved = s->directory != NULL ? realpath(s->directory, NULL) : NULL;
    if (!s->list && (s->directory == NULL || s->directory[0] == '\0'))
        return fail(error, ERROR_USAGE, "Requires --output-directory option.");
    if (g_strcmp0(resolved, "/") == 0)
        return fail(error, ERROR_USAGE, "Invalid --output-directory: /");

    s->reader.query.wants_origins = true;
    g_autoptr(profile_t) profile = reader_open(&s->reader, words, error);
    if (profile == NULL)
        return false;

    g_autoptr(GArray) items = archive_plan(&profile->selected, &s->sources.search, error);
    reader_print_warnings(profile);
    if (items == NULL)
        return false;
    if (s->list) {
        ARRAY_FOR_EACH (struct archive_item, item, items)
            classic_line(stdout, item->source);
        return tool_close_output(stdout, NULL, error);
    }

    say_where_samples_go(profile);
    bool is_written = archive_write(s->directory, &profile->selected, items, error);
    reader_print_warnings(profile);
    return is_written;
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    bool is_done =
        source_options_parse(&settings.sources, &error) && archive(&settings, words, &error);
    source_options_clear(&settings.sources);
    reader_options_clear(&settings.reader);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
