/* Takes a session through the query, the tables and the renderers, as the tools do. */
#include "fuzz.h"

#include "export/callgrind.h"
#include "export/folded.h"
#include "export/page.h"
#include "export/perf_script.h"
#include "export/pprof.h"
#include "export/svg.h"
#include "import/oprofile_session.h"
#include "profile/call_graph.h"
#include "profile/caveats.h"
#include "profile/heap_totals.h"
#include "profile/order.h"
#include "profile/quality.h"
#include "profile/query.h"
#include "profile/topdown.h"
#include "render/branch_list.h"
#include "render/breakdown.h"
#include "render/image_summary.h"
#include "render/json.h"
#include "render/longest_list.h"
#include "render/memory_report.h"
#include "render/stack_list.h"
#include "render/stats.h"
#include "render/symbol_list.h"
#include "render/time_list.h"
#include "render/topdown_list.h"
#include "render/waker_list.h"
#include "render/xml.h"

#include <jansson.h>

enum format {
    SUMMARY,
    SYMBOLS,
    CALL_GRAPH,
    XML,
    JSON,
    LINES,
    STACKS,
    STATS, /* the first that has no table */
    FOLDED,
    SVG,
    CALLGRIND,
    PERF_SCRIPT,
    PPROF,
    PAGE,
    HARDWARE,
    WAITS,
    TIMES,
    FORMATS
};

static const struct table_request requests[STATS] = {
    [SUMMARY] = {.level = LEVEL_IMAGE},
    [SYMBOLS] = {.level = LEVEL_FUNCTION, .details = true},
    [CALL_GRAPH] = {.level = LEVEL_FUNCTION},
    [XML] = {.level = LEVEL_FUNCTION, .merging = THREADS_FIRST, .details = true},
    [JSON] = {.level = LEVEL_FUNCTION, .merging = MERGE_ALL_BUT_EVENTS, .inclusive = true},
    [LINES] = {.level = LEVEL_LINE, .merging = MERGE_ALL_BUT_EVENTS, .by = BY_THREAD},
    [STACKS] = {.level = LEVEL_STACK, .merging = MERGE_ALL_BUT_EVENTS},
};

/* Every sample is in one row, but for the code that OProfile leaves out of reports by symbol. That
 * is missing from the totals too, unless they are inclusive. */
static void check_sum(const profile_table *table)
{
    g_autoptr(row_t) sum = profile_table_sum(table, table->rows);
    uint64_t in_rows = 0, in_totals = 0, in_gaps = 0;
    for (unsigned i = 0; i < profile_table_width(table); i++) {
        uint64_t total = column_at(&table->columns, i)->total.samples;
        g_assert_true(sum->cells[i].self.samples == total || table->request.inclusive);
        in_rows += sum->cells[i].self.samples;
        in_totals += total;
    }
    SLICE_FOR_EACH (tally, &table->slice) {
        if (table->request.level != LEVEL_IMAGE &&
            profile_function_is_gap(profile_stack_frame(table->profile, tally->stack)->function))
            in_gaps += tally->amount.samples;
    }
    g_assert_cmpuint(in_rows + in_gaps, >=, table->profile->loaded_samples);
    g_assert_cmpuint(in_rows, <=, table->profile->loaded_samples);
    g_assert_cmpuint(in_totals, ==,
                     table->request.inclusive ? table->profile->loaded_samples : in_rows);
}

static void write_table(FILE *out, const profile_slice *slice, enum format format)
{
    g_autoptr(profile_table) table = profile_table_new(slice, &requests[format]);
    check_sum(table);
    if (format == CALL_GRAPH)
        profile_table_link_calls(table);

    struct row_order order = {.is_classic = format <= XML, .is_tree = format == XML};
    row_order_parse(&order, format == XML ? "app-name,image" : "sample", NULL);
    if (format != SUMMARY)
        row_order_apply(&order, table);

    struct classic_style style = {
        .lines = true, .addresses = true, .call_graph = format == CALL_GRAPH};
    struct view view = {.out = out, .terminal.width = 80};
    if (format == SUMMARY)
        render_image_summary(out, table, &style);
    else if (format == XML)
        render_xml(out, table, &style, &(struct xml_request){0});
    else if (format == JSON)
        render_json(out, table, &(struct json_style){.has_stats = true, .has_lines = true});
    else if (format == LINES)
        render_breakdown(&view, table);
    else if (format == STACKS)
        render_stack_list(&view, table);
    else
        render_symbol_list(out, table, &style);
}

static void write_stats(FILE *out, const profile_slice *slice)
{
    g_autoptr(GArray) caveats = profile_judge(slice, NULL);
    render_stats(out, slice, caveats);
}

static void write_hardware_views(FILE *out, const profile_slice *slice)
{
    g_autoptr(profile_table) table = profile_table_new(slice, &requests[LINES]);
    struct view view = {.out = out, .terminal.width = 80};
    struct json_style style = {0};

    g_autoptr(GArray) topdowns = profile_topdown_tables(table);
    render_topdown_list(&view, table, topdowns);
    json_decref(topdown_list_to_json(table, topdowns, &style));

    g_auto(branch_list) branches = branch_list_make(table);
    render_branch_list(&view, table, &branches);
    json_decref(branch_list_to_json(table, &branches, &style));

    g_autoptr(GArray) accesses = profile_sampled_accesses(table);
    g_auto(access_summary) summary = access_summary_make(accesses);
    g_autoptr(GArray) contended = profile_contended_lines(slice->profile, accesses);
    render_memory_report(&view, table, &summary, contended, false);
    json_decref(memory_report_to_json(&summary, contended, &style));
}

static void write_waits(FILE *out, const profile_slice *slice)
{
    g_autoptr(profile_table) table = profile_table_new(
        slice, &(struct table_request){
                   .level = LEVEL_GROUP, .merging = MERGE_ALL_BUT_EVENTS, .by = BY_COMM});
    struct view view = {.out = out, .terminal.width = 80};
    render_breakdown(&view, table);

    g_auto(longest_list) longest = {0};
    if (longest_list_make(&longest, table, 3, NULL)) {
        render_longest_list(&view, table, &longest);
        json_decref(longest_list_to_json(table, &longest));
    }
    g_auto(waker_list) wakers = {0};
    if (waker_list_make(&wakers, table, NULL)) {
        render_waker_list(&view, table, &wakers, false);
        json_decref(waker_list_to_json(table, &wakers, &(struct json_style){0}));
    }
}

/* Every sample is in one interval, but that of a heap may count for three events. */
static void write_times(FILE *out, const profile_slice *slice)
{
    g_autoptr(profile_table) table = profile_table_new(
        slice, &(struct table_request){
                   .level = LEVEL_GROUP, .merging = MERGE_ALL_BUT_EVENTS, .by = BY_TIME});
    g_auto(time_rows) list = time_rows_make(table);
    uint64_t samples = 0;
    ARRAY_FOR_EACH (struct time_row, row, list.rows)
        samples += row->amount.samples;
    g_autoptr(GPtrArray) heap_events = profile_heap_events(slice->profile);
    if (heap_events->len == 0)
        g_assert_cmpuint(samples, ==, slice->profile->loaded_samples);
    render_time_list(&(struct view){.out = out, .terminal.width = 80}, table, &list);
    json_decref(time_list_to_json(table, &list));
}

static void write_export(FILE *out, const profile_slice *slice, enum format format)
{
    const struct profile *profile = slice->profile;
    enum { SCRIPT_SAMPLES_MAX = 1000 }; /* it writes each of them */
    g_autoptr(GPtrArray) events = profile_sampled_events(slice);
    const struct profile_event *event = (events->len > 0 ? events : profile->events)->pdata[0];
    profile_locate_stacks(slice);

    if (format == STATS) {
        write_stats(out, slice);
    } else if (format == HARDWARE) {
        write_hardware_views(out, slice);
    } else if (format == WAITS) {
        write_waits(out, slice);
    } else if (format == TIMES) {
        write_times(out, slice);
    } else if (format == FOLDED) {
        export_folded(out, slice, event, true);
    } else if (format == SVG) {
        export_svg(out, slice, event, true);
    } else if (format == CALLGRIND) {
        export_callgrind(out, slice, true);
    } else if (format == PPROF) {
        g_ptr_array_unref(export_pprof(slice, &(struct pprof_request){.has_lines = true}));
    } else if (format == PAGE) {
        G_GNUC_UNUSED g_autoptr(GString) page =
            export_page(&(struct page_request){.slice = slice}, NULL);
    } else if (perf_script_check(slice, event, NULL) &&
               profile->loaded_samples <= SCRIPT_SAMPLES_MAX) {
        export_perf_script(out, slice, event, true);
    }
}

/* Whatever the names were, they stay text. */
static void check_text(const char *text, size_t size, enum format format)
{
    g_assert_true(g_utf8_validate_len(text, size, NULL));
    for (const char *at = text; *at != '\0'; at++)
        g_assert_true((uint8_t)*at >= ' ' || *at == '\n' || *at == '\t');

    g_autoptr(GError) error = NULL;
    if (format == XML || format == SVG) {
        g_autoptr(GMarkupParseContext) parser =
            g_markup_parse_context_new(&(const GMarkupParser){0}, 0, NULL, NULL);
        if (g_markup_parse_context_parse(parser, text, (gssize)size, &error))
            g_markup_parse_context_end_parse(parser, &error);
        g_assert_no_error(error);
    } else if (format == JSON) {
        json_auto_t *root = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
        g_assert_true(json_is_array(json_object_get(root, "rows")));
    }
}

uint64_t fuzz_report(uint8_t choice)
{
    enum format format = choice % FORMATS;
    struct profile_query query = {
        .session_directory = g_get_home_dir(),
        .selection = &(profile_selection){0},
        .window = SESSION_ALL_TIME,
        .root = g_get_home_dir(),
        .wants_arcs = format == CALL_GRAPH,
        .wants_moments = format >= PERF_SCRIPT,
        .wants_details = format == HARDWARE,
        .wants_waits = format >= WAITS,
        .wants_intervals = format == TIMES,
        .importer = {.exists = oprofile_session_exists, .read = oprofile_session_read},
    };
    if (format == PAGE)
        page_adapt_query(&query);
    g_autoptr(GError) error = NULL;
    g_autoptr(profile_t) profile = profile_open(&query, &error);
    if (profile == NULL && format == TIMES) {
        /* A session without times has no intervals, but its samples must still be counted. */
        g_clear_error(&error);
        query.wants_intervals = false;
        format = FOLDED;
        profile = profile_open(&query, &error);
    }
    if (!fuzz_succeeded(profile != NULL, &error))
        return 0;
    if (profile_slice_is_empty(&profile->selected)) {
        g_free(profile_explain_emptiness(profile));
        return 0;
    }

    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    (format < STATS ? write_table : write_export)(out, &profile->selected, format);
    fclose(out);
    check_text(text, size, format);
    return profile->loaded_samples;
}
