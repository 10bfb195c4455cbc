/* opreport: prints a profile by image, symbol, line or stack, or compares two. */
#include "base/error.h"
#include "profile/call_graph.h"
#include "profile/caveats.h"
#include "profile/difference.h"
#include "profile/quality.h"
#include "render/breakdown.h"
#include "render/comparison.h"
#include "render/gate_report.h"
#include "render/image_summary.h"
#include "render/json.h"
#include "render/stack_list.h"
#include "render/stats.h"
#include "render/symbol_list.h"
#include "render/xml.h"
#include "tools/heap_overview.h"
#include "tools/judgement.h"
#include "tools/report_options.h"
#include "tools/special_views.h"
#include "tools/tool.h"

#include <stdlib.h>

enum { EXIT_REGRESSION = 3 };

static bool has_ratios(const profile_slice *slice)
{
    if (slice->profile->events->len < 2)
        return false;
    struct table_request request = {.level = LEVEL_IMAGE, .merging = MERGE_ALL_BUT_EVENTS};
    g_autoptr(profile_table) table = profile_table_new(slice, &request);
    g_autoptr(GArray) ratios = profile_table_ratios(table);
    return ratios->len > 0;
}

/* OProfile's layouts have no room for them, and scripts depend on those. */
static void say_ratios(const profile_table *table)
{
    g_autoptr(GArray) ratios = profile_table_ratios(table);
    ARRAY_FOR_EACH (struct metric_ratio, ratio, ratios) {
        g_autofree char *total = view_describe_ratio(table, ratio);
        tool_say("%s; --ratios gives it for each function, and --lines for each line", total);
    }
}

static void choose_layout(struct report_options *s, const profile_slice *slice)
{
    /* --inclusive is laid out like --symbols for scripts, and made to fit for people; so is a list
     * that has ratios. OProfile's layouts have no room for waiting, which is first of all a matter
     * of threads, or for bytes. */
    const struct profile *profile = slice->profile;
    struct table_request *request = &s->rows.request;
    bool needs_classic = s->style.lines || s->style.addresses || s->style.accumulated ||
                         s->style.call_graph || s->earlier_words != NULL;
    bool has_own_columns = (profile->run.flags & (RUN_SEPARATE_THREADS | RUN_SEPARATE_CPUS)) != 0;
    bool may_change_layout = s->view == VIEW_SYMBOLS && !needs_classic;
    bool is_for_people = may_change_layout && terminal_is_at(s->output) &&
                         (request->inclusive || (!has_own_columns && has_ratios(slice)));
    bool has_heap = profile_slice_has_heap(slice);
    if (is_for_people || (may_change_layout && (profile_has_states(profile) || has_heap)))
        s->view = VIEW_BREAKDOWN;
    if (s->view == VIEW_SUMMARY && has_heap && !s->json && !s->stats) {
        s->view = VIEW_BREAKDOWN;
        request->level = LEVEL_LINE;
    }
    if (s->view == VIEW_SUMMARY && profile_has_states(profile) && !s->json && !s->stats) {
        s->view = VIEW_BREAKDOWN;
        request->level = LEVEL_GROUP;
        request->by = BY_THREAD;
    }

    bool is_classic = s->view <= VIEW_XML && !s->json;
    if (!is_classic)
        s->rows.request.merging = MERGE_ALL_BUT_EVENTS;
    s->order.is_classic = is_classic;
    s->order.is_reversed = s->style.is_reversed;
    s->order.uses_full_paths = s->style.full_paths;
    s->order.has_lines = s->style.lines || s->lines != NULL;
    if (s->view != VIEW_XML)
        return;

    if (s->sort != NULL)
        tool_say("warning: --sort is ignored with --xml");
    s->order = (struct row_order){.is_classic = true, .is_tree = true};
    row_order_parse(&s->order, "app-name,image", NULL);
    s->rows.request.merging |= THREADS_FIRST;
}

/* One of the one or two profiles of a report. */
typedef struct {
    const struct profile *profile;
    profile_slice slice;
    const struct profile_function **namesakes; /* for its table; or NULL */
    bool sets_heap_aside, has_heap_overview;
} report_input;

static void report_input_clear(report_input *input)
{
    g_free(input->namesakes);
    profile_slice_clear(&input->slice);
    profile_free(input->profile);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(report_input, report_input_clear)

static void take_input(report_input *input, const struct profile *profile)
{
    *input = (report_input){.profile = profile, .slice = profile_slice_copy(&profile->selected)};
}

/* `earlier` has no profile unless this is a comparison. The classic one, with braces, shows only
 * how shares changed. Its JSON has amounts too. */
static GArray *judge(const struct report_options *s, const report_input *later,
                     const report_input *earlier)
{
    if (earlier->profile == NULL)
        return profile_judge(&later->profile->selected, NULL);
    if (s->diff != NULL || s->json)
        return profile_judge(&later->slice, &earlier->slice);
    return profile_judge_shares(&later->slice, &earlier->slice);
}

static bool open_one(const struct report_options *s, report_input *input, GError **error)
{
    const struct profile *profile = reader_open(&s->reader, s->later_words, error);
    if (profile != NULL)
        take_input(input, profile);
    return profile != NULL;
}

static bool open_both(const struct report_options *s, report_input *earlier, report_input *later,
                      GError **error)
{
    g_auto(profile_pair) pair = {0};
    struct reader_comparison comparison = {.later_words = s->later_words,
                                           .earlier_words = s->earlier_words,
                                           .is_diff = s->diff != NULL};
    if (!reader_open_pair(&s->reader, comparison, &pair, error))
        return false;
    take_input(later, g_steal_pointer(&pair.later));
    take_input(earlier, g_steal_pointer(&pair.earlier));

    g_autoptr(GArray) caveats = judge(s, later, earlier);
    judgement_print_caveats(&later->slice, caveats);
    if (s->lines != NULL)
        profile_align_lines(&later->slice, &earlier->slice, true);
    if (s->diff != NULL) {
        bool inclusive = s->rows.request.inclusive;
        later->namesakes =
            profile_merge_paired_functions(&later->slice, &earlier->slice, inclusive);
        earlier->namesakes =
            profile_merge_paired_functions(&earlier->slice, &later->slice, inclusive);
    }
    return true;
}

/* Whether the view asks a question that only the events of a CPU or a clock can answer. */
static bool has_no_use_for_heap(enum report_view view)
{
    return view == VIEW_TOPDOWN || view == VIEW_BRANCHES || view == VIEW_MEMORY ||
           view == VIEW_LONGEST || view == VIEW_WAKERS;
}

/* For a view that only ranks, the overview covers the heap's events, so the view keeps the other
 * events. A view that shows more has room for one event, and keeps the heap's first. */
static void set_aside_heap(const struct report_options *s, report_input *input)
{
    if (s->earlier_words != NULL || s->json || s->view == VIEW_XML ||
        (s->stats && s->view == VIEW_SUMMARY) || !heap_overview_is_due(&input->slice))
        return;
    input->sets_heap_aside = true;
    input->has_heap_overview = !has_no_use_for_heap(s->view);
    if (s->rows.request.by == BY_TIME)
        return;

    /* With no other events, a view without the overview keeps the heap's, and then refuses them. */
    g_autoptr(GPtrArray) events = profile_sampled_events(&input->slice);
    if (!input->has_heap_overview && profile_event_is_heap(events->pdata[events->len - 1]))
        return;

    bool shows_more = s->view == VIEW_STACKS || s->style.call_graph || s->rows.request.details;
    g_auto(profile_slice) all = input->slice;
    input->slice = profile_slice_narrow(
        &all, (struct slice_filter){.drops_heap = !shows_more,
                                    .event = shows_more ? events->pdata[0] : NULL});
}

static profile_table *make_table(const struct report_options *s, const report_input *input,
                                 GError **error)
{
    struct table_request request = s->rows.request;
    request.namesakes = input->namesakes;
    if ((request.inclusive || s->stacks != NULL) && !profile_slice_is_empty(&input->slice) &&
        !reader_require_stacks(&input->slice, request.inclusive ? "--inclusive" : "--stacks",
                               error))
        return NULL;

    profile_table *table = profile_table_new(&input->slice, &request);
    if (s->style.call_graph)
        profile_table_link_calls(table);

    /* Lines are read now, so that the wait and the warnings come before any output. */
    for (unsigned i = 0; s->style.lines && i < table->rows->len; i++)
        row_place(table->rows->pdata[i]);
    if (s->style.lines || request.level >= LEVEL_LINE || s->branches || s->memory)
        profile_warn_of_missing_lines(&input->slice);
    reader_print_warnings(input->profile);
    return table;
}

/* The table then borrows from the earlier profile. */
static bool compare(const struct report_options *s, profile_table *table, const report_input *input,
                    GError **error)
{
    g_autoptr(profile_table) earlier = make_table(s, input, error);
    if (earlier == NULL ||
        !profile_table_compare(table, earlier, s->diff ? PAIR_ACROSS_BUILDS : PAIR_EXACTLY, error))
        return false;
    reader_print_warnings(table->profile);
    return true;
}

static void write_xml(FILE *out, const struct report_options *s, const profile_table *table,
                      const char *title)
{
    g_autofree char *specification = g_strjoinv(",", s->words);
    const struct row_options *rows = &s->rows;
    render_xml(out, table, &s->style,
               &(struct xml_request){
                   .title = title,
                   .specification = specification,
                   .image_path = s->reader.query.image_path,
                   .merge = rows->merge,
                   .exclude_symbols = rows->exclude_symbols,
                   .include_symbols = rows->include_symbols,
                   .exclude_dependent = s->reader.query.own_images_only,
               });
}

static struct view view_on(FILE *out, const struct report_options *s)
{
    return (struct view){
        .out = out,
        .terminal = terminal_of(out),
        .no_header = s->style.no_header,
        .full_paths = s->style.full_paths,
        .threshold = s->style.threshold,
    };
}

/* A long table would bury a gate's verdict. */
static unsigned compared_rows_max(const struct report_options *s)
{
    enum { ROWS_BEFORE_VERDICT = 10 };
    return s->fail_above != NULL && s->rows.threshold == NULL ? ROWS_BEFORE_VERDICT : UINT_MAX;
}

static void write_text(FILE *out, const struct report_options *s, const profile_table *table,
                       const special_view *special, const char *title)
{
    struct view view = view_on(out, s);

    /* clang-format off */
    switch (s->view) {
    case VIEW_SUMMARY:    render_image_summary(out, table, &s->style); break;
    case VIEW_SYMBOLS:    render_symbol_list(out, table, &s->style); break;
    case VIEW_XML:        write_xml(out, s, table, title); break;
    case VIEW_BREAKDOWN:  render_breakdown(&view, table); break;
    case VIEW_COMPARISON: render_comparison(&view, table, compared_rows_max(s)); break;
    case VIEW_STACKS:     render_stack_list(&view, table); break;
    default:              special_view_write(special, &view, table);
    }
    /* clang-format on */
}

/* The decision comes last. A log shows it even if the report is JSON, or goes to a file. */
static void write_gates(FILE *out, const struct report_options *s, const profile_table *table,
                        const GArray *gates)
{
    if (!s->json) {
        struct view view = view_on(out, s);
        fputc('\n', out);
        render_gate_report(&view, table, gates);
    }
    if (s->json || out != stdout) {
        struct view log = view_on(stderr, s);
        render_gate_report(&log, table, gates);
    }
}

/* `caveats` are needed only for --stats. */
static bool write_report(const struct report_options *s, const report_input *input,
                         const profile_table *table, const special_view *special,
                         const GArray *caveats, const char *title, GError **error)
{
    reader_print_warnings(table->profile);
    if (s->view <= VIEW_SYMBOLS && !s->json && !s->style.no_header && table->base == NULL)
        say_ratios(table);

    FILE *out = tool_open_output(s->output, error);
    if (out == NULL)
        return false;

    bool has_text = !s->json && !profile_slice_is_empty(profile_slice_basis(&table->slice)) &&
                    !(s->stats && s->view == VIEW_SUMMARY);
    if (input->has_heap_overview) {
        struct view view = view_on(out, s);
        heap_overview_write(&view, &input->profile->selected, s->rows.request);
        fputs(has_text ? "\n" : "", out);
    }
    if (has_text)
        write_text(out, s, table, special, title);
    if (s->json) {
        struct json_style style = {
            .threshold = s->style.threshold,
            .has_stats = s->stats,
            .has_lines = s->style.lines,
            .keeps_order = s->sort != NULL || s->style.is_reversed,
        };
        json_auto_t *own_fields = special_view_to_json(special, table, &style);
        style.own_fields = own_fields;
        render_json(out, table, &style);
    } else if (s->stats) {
        fputs(has_text || input->has_heap_overview ? "\n" : "", out);
        render_stats(out, input->sets_heap_aside ? &input->profile->selected : &table->slice,
                     caveats);
    }
    if (special->gates != NULL)
        write_gates(out, s, table, special->gates);
    return tool_close_output(out, s->output, error);
}

static void keep_heaviest(profile_table *table, uint64_t count)
{
    row_order_apply_default(table);
    g_ptr_array_set_size(table->rows, (int)MIN(table->rows->len, count));
}

static bool report(struct report_options *s, const char *title, bool *has_regressed, GError **error)
{
    g_auto(report_input) later = {0}, earlier = {0};
    bool is_comparison = s->earlier_words != NULL;
    if (!(is_comparison ? open_both(s, &earlier, &later, error) : open_one(s, &later, error)))
        return false;
    set_aside_heap(s, &later);
    choose_layout(s, &later.slice);
    g_autoptr(profile_table) table = make_table(s, &later, error);
    if (table == NULL || (is_comparison && !compare(s, table, &earlier, error)))
        return false;

    if (s->ratios && !has_ratios(&later.slice))
        return fail(error, ERROR_NOT_FOUND,
                    "--ratios needs two events whose ratio has a name; record with, for one, "
                    "operf --events cycles,instructions or branches,branch-misses");
    if (s->view == VIEW_STACKS)
        keep_heaviest(table, s->row_count);
    if ((s->view != VIEW_SUMMARY || s->json) && profile_table_width(table) > 0)
        row_order_apply(&s->order, table);

    g_auto(special_view) special = {0};
    if (!special_view_compute(&special, s, table, error))
        return false;
    *has_regressed = special.gates != NULL && gates_have_failed(special.gates);
    g_autoptr(GArray) caveats = s->stats ? judge(s, &later, &earlier) : NULL;
    return write_report(s, &later, table, &special, caveats, title, error);
}

int main(int argc, char **argv)
{
    g_autofree char *title = tool_command_line("opreport", argv);
    g_autoptr(GError) error = NULL;
    struct report_options options = {0};

    bool has_regressed = false;
    bool is_done = report_options_parse(&options, argc, argv, &error) &&
                   report(&options, title, &has_regressed, &error);
    report_options_clear(&options);
    if (!is_done)
        return tool_fail(error, EXIT_FAILURE);
    return has_regressed ? EXIT_REGRESSION : EXIT_SUCCESS;
}
