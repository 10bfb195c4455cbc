/* opgprof: writes the profile of one binary as a gmon.out, for gprof. */
#include "base/error.h"
#include "profile/binaries.h"
#include "render/gmon.h"
#include "tools/reader.h"
#include "tools/row_options.h"
#include "tools/tool.h"

#include <inttypes.h>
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
    s->reader.frames = "native"; /* gprof knows only machine code */
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]... BINARY",
        .summary = "Writes the profile of one binary as a file for gprof.",
        .tables = (const struct option_spec *[]){table, s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    return tool_start("opgprof", syntax, EXIT_FAILURE, argc, argv);
}

/* A program's name also selects its libraries, which are not wanted, so they are left out at first.
 * That would leave nothing of a library that was named, so a failure is tried again with them. */
static const struct profile *open_profile(struct settings *s, char **words, GError **error)
{
    s->reader.query.wants_arcs = s->reader.query.own_images_only = true;
    const struct profile *profile = reader_open(&s->reader, words, NULL);
    s->reader.query.own_images_only = false;
    return profile ?: reader_open(&s->reader, words, error);
}

/* If `words` name a program, and all the selected samples are in other images that they do not
 * name, returns that program. Otherwise returns NULL. */
static const struct profile_image *program_without_samples(const struct profile *profile,
                                                           char **words)
{
    g_auto(profile_selection) selection = {0};
    if (!profile_selection_parse(&selection, words, NULL))
        return NULL;

    g_autofree bool *is_named = g_new(bool, profile->images->len);
    for (unsigned i = 0; i < profile->images->len; i++)
        is_named[i] = profile_selection_names_image(&selection, profile->images->pdata[i]);

    const struct profile_image *program = NULL;
    SLICE_FOR_EACH (tally, &profile->selected) {
        if (is_named[profile_stack_frame(profile, tally->stack)->image->index])
            return NULL;
        const struct profile_image *application = profile_application(profile, tally);
        if (is_named[application->index])
            program = application;
    }
    return program;
}

/* gprof has no symbols for PLT stubs, and would charge them to the function before them, which is
 * usually _init. Returns the sum of the counts that were removed from `entries`. */
static uint64_t remove_stubs(GArray *entries, binary *code)
{
    uint64_t removed = 0;
    for (unsigned i = entries->len; i-- > 0;) {
        struct address_count entry = g_array_index(entries, struct address_count, i);
        if (binary_is_stub(code, entry.from) || (entry.to != 0 && binary_is_stub(code, entry.to))) {
            removed += entry.count;
            g_array_remove_index(entries, i);
        }
    }
    return removed;
}

static bool convert(struct settings *s, char **words, GError **error)
{
    double threshold;
    if (!row_options_parse_threshold(s->threshold, &threshold, error))
        return false;
    g_autoptr(profile_t) profile = open_profile(s, words, error);
    if (profile == NULL)
        return false;

    const struct profile_image *program = program_without_samples(profile, words);
    if (program != NULL)
        return fail(error, ERROR_NOT_FOUND,
                    "%s has no samples of its own, as all are in its libraries or the kernel; name "
                    "one of those instead, or use opreport --callgraph",
                    program->recorded.path);

    g_autoptr(profile_table) table = profile_table_new(
        &profile->selected,
        &(struct table_request){.level = LEVEL_FUNCTION, .merging = MERGE_ALL, .details = true});
    const struct profile_image *image = profile_only_image(&profile->selected);
    if (image == NULL || profile_table_width(table) != 1)
        return fail(error, ERROR_USAGE,
                    "specify exactly one binary to process and give an event: or count: "
                    "specification if necessary");
    if (profile_event_is_heap(column_at(&table->columns, 0)->event))
        return fail(error, ERROR_USAGE,
                    "gprof's format cannot hold bytes; use opreport --callgraph, or opexport");

    binary *code = profile_image_binary(image);
    if (code == NULL)
        return fail(error, ERROR_NOT_FOUND, "gprof needs %s as it was recorded, but %s",
                    image->recorded.path, profile_image_absence(image));
    bool is_narrow = elf_file_facts(binary_file(code))->header.e_ident[EI_CLASS] == ELFCLASS32;

    g_autoptr(GArray) samples = profile_count_addresses(table, threshold);
    g_autoptr(GArray) calls = profile_count_calls_within(&profile->selected, image);
    uint64_t in_stubs = remove_stubs(samples, code);
    if (in_stubs > 0)
        tool_say("opgprof: left out %" PRIu64 " sample%s in PLT stubs, which gprof cannot name",
                 in_stubs, in_stubs == 1 ? "" : "s");

    /* OProfile's own opgprof keeps such arcs. */
    if (!profile_image_is_from_oprofile(image))
        remove_stubs(calls, code);

    g_autoptr(GBytes) gmon = render_gmon(samples, calls, is_narrow, error);
    return gmon != NULL && tool_write_output(s->output, g_bytes_get_data(gmon, NULL),
                                             g_bytes_get_size(gmon), error);
}

int main(int argc, char **argv)
{
    struct settings settings = {.output = "gmon.out", .threshold = "0"};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    bool is_done = convert(&settings, words, &error);
    reader_options_clear(&settings.reader);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
