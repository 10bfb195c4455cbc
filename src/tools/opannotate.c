/* opannotate: shows source or assembly with the samples of each line. */
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "profile/binaries.h"
#include "profile/language_blame.h"
#include "profile/order.h"
#include "profile/quality.h"
#include "render/annotated.h"
#include "render/heap_summary.h"
#include "render/json.h"
#include "render/snippets.h"
#include "tools/heap_overview.h"
#include "tools/reader.h"
#include "tools/row_options.h"
#include "tools/source_options.h"
#include "tools/tool.h"

#include <fnmatch.h>
#include <stdlib.h>

#define HOT_PERCENT 2.0

struct settings {
    struct reader_options reader;
    struct source_options sources;
    struct row_options rows;
    bool source, assembly, hot, json;
    const char *output_directory, *include_file, *exclude_file, *objdump_params;
    struct annotated_run run;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"hot", 0, NULL, "show only the hottest few pieces of source", .flag = &s->hot},
        {"json", 0, NULL, "write those as JSON", .flag = &s->json},
        {"source", 's', NULL, "annotate whole source files", .flag = &s->source},
        {"assembly", 'a', NULL, "annotate assembly; with -s, mixed with source",
         .flag = &s->assembly},
        {"output-dir", 'o', "DIR", "write each source file below DIR",
         .text = &s->output_directory},
        {"show-changed", 0, NULL, "show sources that have changed, with a warning",
         .flag = &s->sources.search.shows_changed},
        {"include-file", 0, "LIST", "only files that match these patterns",
         .text = &s->include_file},
        {"exclude-file", 0, "LIST", "not files that match these", .text = &s->exclude_file},
        {"objdump-params", 0, "WORDS", "pass these to objdump", .text = &s->objdump_params},
        {0},
    };
    reader_options_init(&s->reader, "session-dir");
    row_options_init(&s->rows);
    source_options_init(&s->sources, true);
    struct option_syntax syntax = {
        .usage = "(--hot | --source | --assembly) [OPTION]... [PROFILE SPECIFICATION]...",
        .summary = "Shows source or assembly with the samples of each line.",
        .tables = (const struct option_spec *[]){table, s->sources.table, s->rows.table,
                                                 s->reader.naming_table, s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    return tool_start("opannotate", syntax, EXIT_FAILURE, argc, argv);
}

static bool check_options(const struct settings *s, GError **error)
{
    bool has_file_options = s->output_directory || s->include_file || s->exclude_file;
    g_autofree char *directory = s->output_directory ? realpath(s->output_directory, NULL) : NULL;
    const struct {
        bool is_wrong;
        const char *message;
    } checks[] = {
        {!s->source && !s->assembly && !s->hot,
         "you must specify at least --source, --assembly or --hot"},
        {s->hot && (s->assembly || has_file_options),
         "--hot goes with none of --assembly, --output-dir, --include-file and --exclude-file"},
        {s->json && !s->hot, "--json needs --hot; for every line or address, use opreport --json "
                             "with --lines or --details"},
        {s->assembly && has_file_options,
         "--assembly goes with none of --output-dir, --include-file and --exclude-file"},
        {s->objdump_params && !s->assembly, "--objdump-params is meaningless without --assembly"},
        {g_strcmp0(directory, "/") == 0, "an output path of / would overwrite the source files"},
        {(s->rows.request.merging & MERGE_APPLICATIONS) != 0 &&
             s->rows.request.merging != MERGE_ALL,
         "--merge=lib is meaningless here: images are always merged"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        if (checks[i].is_wrong)
            return fail(error, ERROR_USAGE, "%s", checks[i].message);
    }
    return true;
}

static bool matches_a_part(const char *patterns, const char *path)
{
    g_auto(GStrv) globs = text_split_list(patterns), parts = g_strsplit(path, "/", -1);
    for (char **glob = globs; *glob != NULL; glob++) {
        for (char **part = parts; *part != NULL; part++) {
            if (**part != '\0' && fnmatch(*glob, *part, 0) == 0)
                return true;
        }
    }
    return false;
}

static bool write_to_directory(const struct settings *s, const profile_table *table,
                               const struct annotated_file *file, const source_text *text,
                               GError **error)
{
    /* A copy is no more readable than the file was. */
    int fd =
        path_create_below(s->output_directory, text->location, (text->mode & 0066) | 0600, error);
    if (fd < 0)
        return false;

    /* The blocks come last, so that lines keep their numbers. */
    FILE *out = fdopen(fd, "w");
    render_source(out, table, file, text);
    render_file_block(out, table, file);
    render_run_block(out, table, &s->run);
    return tool_close_output(out, s->output_directory, error);
}

static bool annotate_file(const struct settings *s, const profile_table *table,
                          const struct annotated_file *file, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(source_text) text = annotated_file_read(file, &s->sources.search, &refusal);
    const char *path = text != NULL ? text->location : file->file->path;
    if ((s->include_file != NULL && !matches_a_part(s->include_file, path)) ||
        matches_a_part(s->exclude_file ?: "", path))
        return true;

    if (text == NULL && !source_is_in_no_file(file->last_places->pdata[0]))
        tool_say("opannotate (warning): %s", refusal->message);
    if (s->output_directory != NULL)
        return text == NULL || write_to_directory(s, table, file, text, error);
    render_file_block(stdout, table, file);
    render_source(stdout, table, file, text);
    return true;
}

static bool annotate_sources(const struct settings *s, const profile_table *table, GError **error)
{
    g_autoptr(GPtrArray) files = profile_annotate(table);
    profile_warn_of_missing_lines(&table->slice);
    reader_print_warnings(table->profile);
    if (files->len == 0)
        tool_say("opannotate (warning): no debug information available for any binary selected, "
                 "and --assembly not requested.");
    if (s->output_directory == NULL)
        render_run_block(stdout, table, &s->run);

    for (unsigned i = 0; i < files->len; i++) {
        const struct annotated_file *file = files->pdata[i];
        if (profile_table_row_reaches(table, file->total, NULL, s->run.threshold) &&
            !annotate_file(s, table, file, error))
            return false;
    }
    return true;
}

/* Options that say where objdump finds source, or how it shows it, need it to do so itself. */
static bool objdump_shows_source(const struct settings *s)
{
    static const char *const options[] = {"--prefix=", "--prefix-strip", "-I", "--include",
                                          "--source",  "--file-start",   "-S"};
    for (char **word = s->run.objdump_words; *word != NULL; word++) {
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
            if (g_str_has_prefix(*word, options[i]) || g_str_equal(*word, "--prefix"))
                return true;
        }
    }
    return false;
}

static bool annotate_image(const struct settings *s, const profile_table *table,
                           const GPtrArray *functions, GError **error)
{
    const struct profile_image *image = ((struct row *)functions->pdata[0])->image;
    if (profile_disassembly_obstacle(image) != NULL) {
        tool_say("opannotate (warning): cannot disassemble %s: %s", image->recorded.path,
                 profile_disassembly_obstacle(image));
        return true;
    }

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    const struct source_search *search = s->source ? &s->sources.search : NULL;
    if (s->source && objdump_shows_source(s)) {
        profile_warn(table->profile, "with these --objdump-params, objdump reads the sources for "
                                     "itself, and does not check that they match the recording");
        g_strv_builder_add(words, "-S");
        search = NULL;
    }
    g_strv_builder_addv(words, (const char **)s->run.objdump_words);
    g_auto(GStrv) arguments = g_strv_builder_end(words);
    g_autoptr(GArray) lines = profile_disassemble(table, functions, arguments, search, error);
    reader_print_warnings(table->profile);
    if (lines == NULL)
        return false;
    render_run_block(stdout, table, &s->run);
    render_assembly(stdout, table, lines);
    return true;
}

static bool annotate_assembly(const struct settings *s, profile_table *table, GError **error)
{
    struct row_order order = {.uses_full_paths = true, .is_classic = true, .is_tree = true};
    row_order_parse(&order, "image", NULL);
    row_order_apply(&order, table);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, s->run.threshold);

    for (unsigned i = 0; i < rows->len;) {
        const struct profile_image *image = ((struct row *)rows->pdata[i])->image;
        g_autoptr(GPtrArray) functions = g_ptr_array_new();
        for (struct row *row; i < rows->len && (row = rows->pdata[i])->image == image; i++) {
            if (row->function->size != 0 && row->function->size != UINT64_MAX)
                g_ptr_array_add(functions, row);
        }
        if (profile_image_is_source(image))
            profile_warn(table->profile, "language frames are left out: %s",
                         profile_disassembly_obstacle(image));
        else if (functions->len == 0)
            tool_say("opannotate (warning): cannot disassemble %s: no function is known in it",
                     image->recorded.path);
        else if (!annotate_image(s, table, functions, error))
            return false;
    }
    return true;
}

static bool show_hot_spots(const struct settings *s, profile_table *table, GError **error)
{
    struct row_order order = {.has_lines = true};
    row_order_parse(&order, "", NULL);
    row_order_apply(&order, table);

    double percent = s->rows.threshold != NULL ? s->rows.percent : HOT_PERCENT;
    g_autoptr(GArray) spots = profile_find_hot_spots(table, &s->sources.search, percent);
    if (spots->len == 0 && s->rows.threshold == NULL) { /* a flat profile still has its hottest */
        g_array_unref(spots);
        spots = profile_find_hot_spots(table, &s->sources.search, 0);
    }
    profile_warn_of_missing_lines(&table->slice);
    reader_print_warnings(table->profile);

    if (s->json)
        render_json(stdout, table, &(struct json_style){.hot_spots = spots});
    else if (spots->len > 0)
        render_snippets(&(struct view){.out = stdout, .terminal = terminal_of(stdout)}, table,
                        spots);
    return s->json || spots->len > 0 ||
           fail(error, ERROR_NOT_FOUND,
                "no source line has enough samples to show; see opreport --lines");
}

/* Each of a heap's events has hot spots of its own. One that has none is no failure. */
static void show_heap_hot_spots(const struct settings *s, const profile_slice *slice)
{
    render_heap_totals(&(struct view){.out = stdout, .terminal = terminal_of(stdout)}, slice);
    g_autoptr(GPtrArray) events = profile_sampled_events(slice);
    for (unsigned i = 0; i < events->len; i++) {
        g_auto(profile_slice) part =
            profile_slice_narrow(slice, (struct slice_filter){.event = events->pdata[i]});
        g_autoptr(profile_table) table = profile_table_new(&part, &s->rows.request);
        putchar('\n');
        show_hot_spots(s, table, NULL);
    }
}

static bool annotate(struct settings *s, char **words, GError **error)
{
    struct table_request *request = &s->rows.request;
    if (!row_options_parse(&s->rows, error) || !check_options(s, error))
        return false;
    s->run.is_assembly = s->assembly;
    s->run.threshold = s->rows.percent;
    request->level = s->hot ? LEVEL_LINE : LEVEL_FUNCTION;
    request->merging |= s->hot ? MERGE_ALL_BUT_EVENTS : MERGE_APPLICATIONS;
    request->details = true;

    g_autoptr(profile_t) profile = reader_open(&s->reader, words, error);
    if (profile == NULL)
        return false;
    if (s->hot && !s->json && heap_overview_is_due(&profile->selected)) {
        show_heap_hot_spots(s, &profile->selected);
        return tool_close_output(stdout, NULL, error);
    }

    g_auto(profile_slice) slice = s->hot || s->assembly
                                      ? profile_slice_copy(&profile->selected)
                                      : profile_slice_in_language(&profile->selected);
    g_autoptr(profile_table) table = profile_table_new(&slice, request);
    bool is_done;
    if (s->hot)
        is_done = show_hot_spots(s, table, error);
    else if (s->assembly)
        is_done = annotate_assembly(s, table, error);
    else
        is_done = annotate_sources(s, table, error);
    reader_print_warnings(profile);
    return is_done && tool_close_output(stdout, NULL, error);
}

int main(int argc, char **argv)
{
    g_autofree char *command_line = tool_command_line("opannotate", argv);
    struct settings s = {.run.command_line = command_line};
    char **words = parse_options(&s, argc, argv);

    g_autofree char *params = g_strdelimit(g_strdup(s.objdump_params ?: ""), " ", ',');
    g_auto(GStrv) objdump_words = text_split_list(params);
    s.run.objdump_words = objdump_words;

    g_autoptr(GError) error = NULL;
    bool is_done = source_options_parse(&s.sources, &error) && annotate(&s, words, &error);
    row_options_clear(&s.rows);
    source_options_clear(&s.sources);
    reader_options_clear(&s.reader);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
