/* opgprof: writes the profile of one binary as a gmon.out, for gprof. */
#include "base/error.h"
#include "render/gmon.h"
#include "tools/reader.h"
#include "tools/tool.h"

#include <stdlib.h>

struct settings {
    struct reader_options reader;
    const char *output, *threshold;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"output-filename", 'o', "FILE", "write there (default: gmon.out)", .text = &s->output},
        {"threshold", 't', "PERCENT", "leave smaller symbols out of the histogram",
         .text = &s->threshold},
        {0},
    };
    reader_options_init(&s->reader, NULL);
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]... BINARY",
        .summary = "Writes the profile of one binary as a file for gprof.",
        .tables = (const struct option_spec *[]){table, s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    return tool_start("opgprof", syntax, EXIT_FAILURE, argc, argv);
}

/* A program's name also selects its libraries, which are not wanted; a library's selects only it.
 */
static struct profile *open_profile(struct settings *s, char **words, GError **error)
{
    s->reader.query.wants_arcs = s->reader.query.own_images_only = true;
    struct profile *profile = reader_open(&s->reader, words, NULL);
    s->reader.query.own_images_only = false;
    return profile ?: reader_open(&s->reader, words, error);
}

static const struct profile_image *only_image(const struct profile *profile)
{
    const struct profile_image *only = NULL;
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        const struct profile_image *image = profile_stack_frame(profile, tally->stack)->image;
        if (only != NULL && only != image)
            return NULL;
        only = image;
    }
    return only;
}

static bool convert(struct settings *s, char **words, GError **error)
{
    double threshold;
    if (!reader_parse_threshold(s->threshold, &threshold, error))
        return false;
    g_autoptr(profile_t) profile = open_profile(s, words, error);
    if (profile == NULL)
        return false;

    g_autoptr(profile_table) table = profile_table_new(
        profile,
        &(struct table_request){.level = LEVEL_FUNCTION, .merging = MERGE_ALL, .details = true});
    const struct profile_image *image = only_image(profile);
    if (image == NULL || profile_table_width(table) != 1)
        return fail(error, ERROR_USAGE,
                    "specify exactly one binary to process and give an event: or count: "
                    "specification if necessary");

    g_autoptr(GBytes) gmon = render_gmon(table, image, threshold, error);
    return gmon != NULL && tool_write_output(s->output, g_bytes_get_data(gmon, NULL),
                                             g_bytes_get_size(gmon), error);
}

int main(int argc, char **argv)
{
    struct settings settings = {.output = "gmon.out", .threshold = "0"};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    return convert(&settings, words, &error) ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
