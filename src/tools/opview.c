/* opview: writes a profile as one web page, and opens it. */
#include "export/page.h"
#include "tools/diff_words.h"
#include "tools/judgement.h"
#include "tools/reader.h"
#include "tools/source_options.h"
#include "tools/tool.h"

#include <stdlib.h>

/* In the working directory, since a sandboxed browser has a /tmp of its own. */
#define DEFAULT_OUTPUT "opview.html"

struct settings {
    struct reader_options reader;
    struct source_options sources;
    const char *output, *diff;
    bool no_source;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"output-file", 'o', "FILE", "write there, and open no browser", .text = &s->output},
        {"diff", 0, "SPEC", "compare with an earlier profile: session:previous", .text = &s->diff},
        {"no-source", 0, NULL, "leave source text and assembly out of the page",
         .flag = &s->no_source},
        {0},
    };
    reader_options_init(&s->reader, "samples directory.");
    page_adapt_query(&s->reader.query);
    source_options_init(&s->sources, true);
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]...",
        .summary = "Writes a profile as one web page that works offline (by default " DEFAULT_OUTPUT
                   "), and opens it.",
        .tables = (const struct option_spec *[]){table, s->sources.table, s->reader.naming_table,
                                                 s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    return tool_start("opview", syntax, EXIT_FAILURE, argc, argv);
}

/* Without --diff, the pair has only its later profile. */
static bool open_profiles(const struct settings *s, char **words, profile_pair *pair,
                          GError **error)
{
    if (s->diff == NULL) {
        pair->later = reader_open(&s->reader, words, error);
        return pair->later != NULL;
    }

    g_auto(GStrv) earlier_words = diff_words_parse(s->diff, words, error);
    struct reader_comparison comparison = {
        .later_words = words, .earlier_words = earlier_words, .is_diff = true};
    if (earlier_words == NULL || !reader_open_pair(&s->reader, comparison, pair, error))
        return false;
    judgement_print(&pair->later->selected, &pair->earlier->selected);
    return true;
}

static GString *make_page(const struct settings *s, char **words, GError **error)
{
    g_auto(profile_pair) pair = {0};
    if (!open_profiles(s, words, &pair, error))
        return NULL;
    const struct profile *profile = pair.later, *base = pair.earlier;
    if (reader_prefer_stacks(&profile->selected) && base != NULL &&
        (base->run.flags & RUN_STACKS) == 0)
        profile_warn(profile,
                     "the earlier profile has no stacks, so only the changes in functions' "
                     "own samples mean anything; record it with operf -g");

    g_auto(GStrv) selecting_words = reader_selecting_words(&s->reader, s->diff, words);
    struct page_request request = {.slice = &profile->selected,
                                   .base = base != NULL ? &base->selected : NULL,
                                   .has_code = !s->no_source,
                                   .search = s->sources.search,
                                   .selecting_words = selecting_words};
    GString *page = export_page(&request, error);
    reader_print_warnings(profile);
    return page;
}

static void open_browser(const char *path)
{
    if (*(g_getenv("DISPLAY") ?: "") == '\0' && *(g_getenv("WAYLAND_DISPLAY") ?: "") == '\0') {
        tool_say("There is no desktop here; copy it to one, and open it in any browser.");
        return;
    }

    g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async(NULL, (char *[]){"xdg-open", whole_path, NULL}, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                           G_SPAWN_STDERR_TO_DEV_NULL,
                       NULL, NULL, NULL, &error))
        tool_say("Open it in any browser; with xdg-utils installed, opview does that for you.");
}

static bool view(const struct settings *s, char **words, GError **error)
{
    g_autoptr(GString) page = make_page(s, words, error);
    if (page == NULL)
        return false;

    const char *path = g_strcmp0(s->output, "-") == 0 ? NULL : s->output ?: DEFAULT_OUTPUT;
    if (!tool_write_output(path, page->str, page->len, error))
        return false;

    g_autofree char *size = g_format_size(page->len);
    if (path != NULL)
        tool_say("Wrote %s (%s). It holds the recorded command lines%s.", path, size,
                 s->no_source ? "" : ", and any hot source code; --no-source leaves the code out");
    if (s->output == NULL)
        open_browser(path);
    return true;
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    bool is_done =
        source_options_parse(&settings.sources, &error) && view(&settings, words, &error);
    source_options_clear(&settings.sources);
    reader_options_clear(&settings.reader);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
