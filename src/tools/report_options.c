#include "tools/report_options.h"

#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "tools/diff_words.h"
#include "tools/tool.h"

#include <stdlib.h>

struct named_flag {
    bool is_set;
    const char *name;
};

static const char *const line_kinds[] = {"own", "innermost", NULL};

/* getopt takes an optional value only after "=", and would leave this one as the name of an image.
 */
static void join_kind_of_lines(int *argc, char **argv)
{
    for (int i = 1; i + 1 < *argc; i++) {
        if (g_str_equal(argv[i], "--lines") && g_strv_contains(line_kinds, argv[i + 1])) {
            argv[i] = g_str_equal(argv[i + 1], "own") ? "--lines=own" : "--lines=innermost";
            memmove(&argv[i + 1], &argv[i + 2], (size_t)(--*argc - i) * sizeof *argv);
        }
    }
}

static char **read_options(struct report_options *s, int argc, char **argv)
{
    struct table_request *request = &s->rows.request;
    const struct option_spec views[] = {
        {"symbols", 'l', NULL, "list symbols instead of images", .flag = &s->symbols},
        {"lines", 0, "own|innermost", "list source lines: your own (default), or innermost",
         .text = &s->lines, .implied = "own"},
        {"inclusive", 0, NULL, "count all that a symbol or line calls",
         .flag = &request->inclusive},
        {"stacks", 0, "N", "print the N heaviest stacks", .text = &s->stacks},
        {"by", 0, "process|thread|comm|cpu|cgroup|time", "break the samples down by that",
         .text = &s->by},
        {"interval", 0, "TIME", "the length of a row of --by time", .text = &s->interval},
        {"longest", 0, "N", "print the N longest waits, or unbroken runs", .text = &s->longest},
        {"wakers", 0, NULL, "list blocked time by who ended the wait", .flag = &s->wakers},
        {"diff", 0, "SPEC", "compare with an earlier profile: session:previous", .text = &s->diff},
        {"fail-above", 0, "PERCENT", "with --diff, exit 3 if the total grew by more",
         .text = &s->fail_above},
        {"ratios", 0, NULL, "list symbols with ratios of events, such as instructions per cycle",
         .flag = &s->ratios},
        {"topdown", 0, NULL, "show why the CPU stalls, for each symbol", .flag = &s->topdown},
        {"branches", 0, NULL, "list the hottest branches, and their mispredictions",
         .flag = &s->branches},
        {"memory", 0, NULL, "list slow loads, and contended cache lines", .flag = &s->memory},
        {"details", 'd', NULL, "list addresses under each symbol", .flag = &request->details},
        {"callgraph", 'c', NULL, "list each symbol's callers and callees",
         .flag = &s->style.call_graph},
        {"stats", 0, NULL, "show losses, cut stacks and missing symbols", .flag = &s->stats},
        {"json", 0, NULL, "write JSON", .flag = &s->json},
        {"xml", 'X', NULL, "write OProfile's XML", .flag = &s->xml},
        {"output-file", 'o', "FILE", "write there instead of to stdout", .text = &s->output},
        {0},
    };
    const struct option_spec layout[] = {
        {"sort", 's', "sample|image|app-name|symbol|debug|vma,...", "order symbols by these",
         .text = &s->sort},
        {"reverse-sort", 'r', NULL, "reverse the order", .flag = &s->style.is_reversed},
        {"debug-info", 'g', NULL, "show each symbol's file and line", .flag = &s->style.lines},
        {"show-address", 'w', NULL, "show each symbol's address", .flag = &s->style.addresses},
        {"accumulated", 'a', NULL, "show running totals", .flag = &s->style.accumulated},
        {"long-filenames", 'f', NULL, "show full paths", .flag = &s->style.full_paths},
        {"no-header", 'n', NULL, "leave out the headings", .flag = &s->style.no_header},
        {"global-percent", '%', NULL, "give every share of the whole profile",
         .flag = &s->style.global_percent},
        {0},
    };
    reader_options_init(&s->reader, "samples directory.");
    row_options_init(&s->rows);
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]...",
        .summary = "Prints where a session's samples fell: by image, or with -l by symbol.",
        .tables = (const struct option_spec *[]){views, s->rows.table, layout,
                                                 s->reader.naming_table, s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    join_kind_of_lines(&argc, argv);
    return tool_start("opreport", syntax, EXIT_FAILURE, argc, argv);
}

static const char *first_set(const struct named_flag *flags)
{
    while (flags->name != NULL && !flags->is_set)
        flags++;
    return flags->name;
}

/* The name of the first of some named_flag that is set, or NULL. */
#define ANY(...) first_set((const struct named_flag[]){__VA_ARGS__, {0}})

static bool exclude(const char *one, const char *other, GError **error)
{
    return one == NULL || other == NULL ||
           fail(error, ERROR_USAGE, "%s is incompatible with %s", one, other);
}

static bool check_combination(const struct report_options *s, GError **error)
{
    const struct table_request *request = &s->rows.request;
    const struct classic_style *style = &s->style;
    struct named_flag details = {request->details, "--details"},
                      graph = {style->call_graph, "--callgraph"}, xml = {s->xml, "--xml"},
                      accumulated = {style->accumulated, "--accumulated"},
                      global = {style->global_percent, "--global-percent"},
                      inclusive = {request->inclusive, "--inclusive"},
                      braces = {s->earlier_words != NULL, "a differential profile"},
                      diff = {s->diff != NULL, "--diff"}, lines = {s->lines != NULL, "--lines"},
                      by = {s->by != NULL, "--by"}, stacks = {s->stacks != NULL, "--stacks"},
                      ratios = {s->ratios, "--ratios"}, topdown = {s->topdown, "--topdown"},
                      branches = {s->branches, "--branches"}, memory = {s->memory, "--memory"},
                      longest = {s->longest != NULL, "--longest"}, wakers = {s->wakers, "--wakers"};

    if (s->fail_above != NULL && !diff.is_set)
        return fail(
            error, ERROR_USAGE,
            "--fail-above needs a profile to compare with; add --diff, as in --diff previous");
    if (s->interval != NULL && request->by != BY_TIME)
        return fail(error, ERROR_USAGE, "--interval is meaningless without --by time");
    const char *of_tables =
        ANY(details, graph, xml, braces, inclusive, lines, by, stacks, diff, ratios, topdown,
            branches, memory, {s->symbols, "--symbols"}, {s->sort != NULL, "--sort"});
    if (!exclude(ANY(longest, wakers), of_tables, error) ||
        !exclude(ANY(longest), ANY(wakers), error))
        return false;

    const char *for_symbols =
        ANY({style->addresses, "--show-address"}, {style->lines, "--debug-info"}, accumulated,
            {s->rows.include_symbols != NULL, "--include-symbols"},
            {s->rows.exclude_symbols != NULL, "--exclude-symbols"},
            {strstr(s->sort ?: "", "vma") != NULL, "--sort=vma"}, braces);
    if (for_symbols != NULL && !s->symbols)
        return fail(error, ERROR_USAGE, "%s is meaningless without --symbols", for_symbols);
    if (global.is_set && s->symbols && ANY(details, graph) == NULL)
        return fail(
            error, ERROR_USAGE,
            "--global-percent is meaningless with --symbols and without --details or --callgraph");
    if (s->reader.query.own_images_only && request->merging != MERGE_ALL &&
        (request->merging & MERGE_APPLICATIONS) != 0)
        return fail(error, ERROR_USAGE, "--merge=lib is meaningless with --exclude-dependent");

    return exclude(ANY(graph), ANY(details), error) &&
           exclude(ANY(braces), ANY(graph, details, xml), error) &&
           exclude(ANY(xml), ANY(accumulated, global, {s->json, "--json"}, {s->stats, "--stats"}),
                   error) &&
           exclude(ANY(inclusive, lines, by, stacks, diff), ANY(details, graph, xml, braces),
                   error) &&
           exclude(ANY(lines, by, stacks, diff), ANY(accumulated), error) &&
           exclude(ANY(stacks), ANY(inclusive, by, diff), error) &&
           exclude(ANY(diff), ANY(by), error) &&
           exclude(ANY(ratios, topdown, branches, memory),
                   ANY(details, graph, xml, braces, accumulated, stacks, diff), error) &&
           exclude(ANY(branches, memory), ANY(inclusive, by, ratios, topdown), error) &&
           exclude(ANY(branches), ANY(memory), error) && exclude(ANY(topdown), ANY(ratios), error);
}

/* Unlike a threshold, it may be over 100. */
static bool parse_limit(const char *text, double *percent, GError **error)
{
    const char *rest = text_take_decimal(text, percent);
    return (rest != NULL && (*rest == '\0' || g_str_equal(rest, "%"))) ||
           fail(error, ERROR_USAGE, "--fail-above takes a percentage, such as 5 or 2.5%%; not '%s'",
                text);
}

static bool parse_count(const char *option, const char *text, uint64_t *count, GError **error)
{
    return text == NULL || text_to_number(text, 1, INT_MAX, count) ||
           fail(error, ERROR_USAGE, "%s takes how many to print, not '%s'", option, text);
}

static bool parse_values(struct report_options *s, GError **error)
{
    struct table_request *request = &s->rows.request;
    int line_kind = options_choose("kind of lines", s->lines ?: "own", line_kinds, error);
    if (line_kind < 0)
        return false;
    request->innermost = line_kind > 0;

    if (s->by != NULL) {
        int key = options_choose("key for --by", s->by, grouping_names, error);
        if (key < 0)
            return false;
        request->by = (enum grouping)(BY_PROCESS + key);
    }
    if (!parse_count("--stacks", s->stacks, &s->row_count, error) ||
        !parse_count("--longest", s->longest, &s->row_count, error) ||
        (s->interval != NULL &&
         !timespan_parse(s->interval, &s->reader.query.interval_ns, error)) ||
        (s->fail_above != NULL && !parse_limit(s->fail_above, &s->limit_percent, error)))
        return false;
    return row_options_parse(&s->rows, error) && row_order_parse(&s->order, s->sort ?: "", error);
}

static void choose_view(struct report_options *s)
{
    struct table_request *request = &s->rows.request;
    if (s->topdown)
        s->view = VIEW_TOPDOWN;
    else if (s->branches || s->memory)
        s->view = s->branches ? VIEW_BRANCHES : VIEW_MEMORY;
    else if (s->longest != NULL || s->wakers)
        s->view = s->wakers ? VIEW_WAKERS : VIEW_LONGEST;
    else if (request->by == BY_TIME && !s->symbols && !s->ratios)
        s->view = VIEW_TIME;
    else if (s->stacks != NULL)
        s->view = VIEW_STACKS;
    else if (s->diff != NULL)
        s->view = VIEW_COMPARISON;
    else if (s->lines != NULL || s->by != NULL || s->ratios)
        s->view = VIEW_BREAKDOWN;
    else
        s->view = s->xml ? VIEW_XML : (s->symbols ? VIEW_SYMBOLS : VIEW_SUMMARY);

    if (s->stacks != NULL || s->lines != NULL)
        request->level = s->stacks != NULL ? LEVEL_STACK : LEVEL_LINE;
    else if (s->symbols || s->xml)
        request->level = LEVEL_FUNCTION;
    else
        request->level = s->by != NULL ? LEVEL_GROUP : LEVEL_IMAGE;
}

bool report_options_parse(struct report_options *s, int argc, char **argv, GError **error)
{
    s->words = read_options(s, argc, argv);
    struct table_request *request = &s->rows.request;
    s->symbols |= request->inclusive || request->details || s->style.call_graph || s->lines ||
                  s->stacks || s->diff || s->branches || s->memory ||
                  ((s->ratios || s->topdown) && s->by == NULL);
    if (!profile_selection_split(s->words, &s->earlier_words, &s->later_words, error) ||
        !parse_values(s, error) || !check_combination(s, error) ||
        (s->diff != NULL &&
         (s->earlier_words = diff_words_parse(s->diff, s->words, error)) == NULL))
        return false;

    choose_view(s);
    request->splits_lines = s->diff != NULL;
    request->keeps_runs = s->earlier_words != NULL;
    s->style.addresses |= request->details;
    s->style.threshold = s->rows.percent;
    s->reader.query.wants_arcs = s->style.call_graph;
    s->reader.query.wants_moments = s->topdown || s->view == VIEW_LONGEST;
    s->reader.query.wants_waits = s->view == VIEW_TIME || s->view == VIEW_LONGEST ||
                                  s->view == VIEW_WAKERS || request->by == BY_COMM;
    s->reader.query.wants_intervals = request->by == BY_TIME;
    s->reader.query.wants_details = s->branches || s->memory;
    s->reader.may_be_empty = (s->json || s->stats) && s->fail_above == NULL;
    return true;
}

void report_options_clear(struct report_options *s)
{
    reader_options_clear(&s->reader);
    row_options_clear(&s->rows);
    g_strfreev(s->earlier_words);
    g_strfreev(s->later_words);
}
