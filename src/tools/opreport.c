/* opreport: prints a profile by image or by symbol. */
#include "base/error.h"
#include "base/text.h"
#include "profile/order.h"
#include "render/image_summary.h"
#include "render/json.h"
#include "render/stats.h"
#include "render/symbol_list.h"
#include "tools/reader.h"
#include "tools/tool.h"

#include <stdlib.h>

struct settings {
    struct reader_options reader;
    struct classic_style style;
    bool symbols, inclusive, stats, json, reverse;
    const char *threshold, *sort, *merge, *include_symbols, *exclude_symbols, *output;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"symbols", 'l', NULL, "list symbols instead of images", .flag = &s->symbols},
        {"inclusive", 0, NULL, "list symbols with the time of all they call",
         .flag = &s->inclusive},
        {"stats", 0, NULL, "show losses, cut stacks and missing symbols", .flag = &s->stats},
        {"json", 0, NULL, "write JSON", .flag = &s->json},
        {"output-file", 'o', "FILE", "write there instead of to stdout", .text = &s->output},
        {"threshold", 't', "PERCENT", "hide smaller rows", .text = &s->threshold},
        {"sort", 's', "LIST", "by sample, image, app-name, symbol, debug, vma", .text = &s->sort},
        {"reverse-sort", 'r', NULL, "reverse the order", .flag = &s->reverse},
        {"merge", 'm', "LIST", "sum over cpu, tid, tgid, unitmask, lib or all", .text = &s->merge},
        {"include-symbols", 'i', "LIST", "only these symbols", .text = &s->include_symbols},
        {"exclude-symbols", 'e', "LIST", "not these symbols", .text = &s->exclude_symbols},
        {"show-address", 'w', NULL, "show each symbol's address", .flag = &s->style.addresses},
        {"accumulated", 'a', NULL, "show running totals", .flag = &s->style.accumulated},
        {"long-filenames", 'f', NULL, "show full paths", .flag = &s->style.full_paths},
        {"no-header", 'n', NULL, "leave out the headings", .flag = &s->style.no_header},
        {"global-percent", '%', NULL, "give every share of the whole profile",
         .flag = &s->style.global_percent},
        {0},
    };
    reader_options_init(&s->reader);
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]...",
        .summary = "Prints where a session's samples fell: by image, or with -l by symbol.\n"
                   "Words such as tid:1234, comm:cc1plus or session:previous select samples.",
        .tables = (const struct option_spec *[]){table, s->reader.table, NULL},
    };
    return tool_start("opreport", syntax, EXIT_FAILURE, argc, argv);
}

static bool parse_threshold(const char *text, double *percent, GError **error)
{
    char *end;
    *percent = g_ascii_strtod(text, &end);
    return (end != text && (*end == '\0' || g_str_equal(end, "%")) && *percent >= 0 &&
            *percent <= 100) ||
           fail(error, ERROR_USAGE, "illegal threshold value: %s allowed range: [0-100]", text);
}

static bool check_combination(const struct settings *s, unsigned merging, GError **error)
{
    const struct {
        bool is_given;
        const char *name;
    } for_symbols[] = {
        {s->style.addresses, "--show-address"},
        {s->style.accumulated, "--accumulated"},
        {s->include_symbols != NULL, "--include-symbols"},
        {s->exclude_symbols != NULL, "--exclude-symbols"},
        {strstr(s->sort, "vma") != NULL, "--sort=vma"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(for_symbols); i++) {
        if (for_symbols[i].is_given && !s->symbols)
            return fail(error, ERROR_USAGE, "%s is meaningless without --symbols",
                        for_symbols[i].name);
    }

    if (s->style.global_percent && s->symbols)
        return fail(error, ERROR_USAGE, "--global-percent is meaningless with --symbols");
    if (s->reader.exclude_dependent && merging != MERGE_ALL && (merging & MERGE_APPLICATIONS) != 0)
        return fail(error, ERROR_USAGE, "--merge=lib is meaningless with --exclude-dependent");
    return true;
}

static void render(FILE *out, const struct settings *s, const profile_table *table)
{
    if (s->json)
        render_json(out, table, s->style.threshold, s->stats);
    else if (s->symbols && table->profile->tallies->len > 0)
        render_symbol_list(out, table, &s->style);
    else if (!s->stats)
        render_image_summary(out, table, &s->style);

    if (s->stats && !s->json) {
        fputs(s->symbols ? "\n" : "", out);
        render_stats(out, table->profile);
    }
}

static bool report(struct settings *s, char **words, GError **error)
{
    g_auto(GStrv) included = s->include_symbols ? text_split_list(s->include_symbols) : NULL;
    g_auto(GStrv) excluded = s->exclude_symbols ? text_split_list(s->exclude_symbols) : NULL;
    s->symbols |= s->inclusive;

    struct table_request request = {s->symbols ? LEVEL_FUNCTION : LEVEL_IMAGE, 0, s->inclusive,
                                    included, excluded};
    struct row_order order = {.is_reversed = s->reverse, .uses_full_paths = s->style.full_paths};
    if (!parse_threshold(s->threshold, &s->style.threshold, error) ||
        !row_order_parse(&order, s->sort, error) ||
        !merging_parse(s->merge, &request.merging, error) ||
        !check_combination(s, request.merging, error))
        return false;
    if (s->json)
        request.merging = MERGE_ALL & ~MERGE_UNIT_MASK;

    g_autoptr(profile_t) profile = reader_open(&s->reader, words, s->json || s->stats, error);
    if (profile == NULL)
        return false;
    if (s->inclusive && (profile->run.flags & RUN_STACKS) == 0)
        return fail(error, ERROR_USAGE,
                    "--inclusive needs stacks, and this session has none; record with operf -g");
    if (s->inclusive)
        reader_warn_of_cut_stacks(profile);

    g_autoptr(profile_table) table = profile_table_new(profile, &request);
    if (s->symbols)
        row_order_apply(&order, table);

    FILE *out = tool_open_output(s->output, error);
    if (out == NULL)
        return false;
    render(out, s, table);
    return tool_close_output(out, s->output, error);
}

int main(int argc, char **argv)
{
    struct settings settings = {.threshold = "0", .sort = "", .merge = ""};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    return report(&settings, words, &error) ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
