#include "export/page.h"

#include "base/terminal.h"
#include "export/assets.h"
#include "export/page_code.h"
#include "export/page_facts.h"
#include "export/page_hardware.h"
#include "export/page_heap.h"
#include "export/page_samples.h"
#include "export/page_waits.h"
#include "profile/binaries.h"
#include "profile/difference.h"

/* The browser is told to refuse every request. Tools that drive a browser need eval, and the search
 * runs regular expressions in a worker. */
#define POLICY                                                                                  \
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; " \
    "img-src data:; worker-src blob:"

void page_adapt_query(struct profile_query *query)
{
    query->wants_moments = true;
    query->wants_details = true;
    query->wants_waits = true;
    query->wants_stack_variants = true;
}

static json_t *describe_words(char *const *words)
{
    json_t *array = json_array();
    for (; words != NULL && *words != NULL; words++)
        json_array_append_new(array, printable(*words));
    return array;
}

static char *encode(const struct page_request *request, GError **error)
{
    const profile_slice *slice = request->slice, *base = request->base;
    g_auto(page_events) events = {0};
    if (!page_events_find(&events, request, error))
        return NULL;

    g_auto(page_data) data = page_data_make();
    g_autoptr(page_labels) labels = page_labels_new(slice, base);
    g_autoptr(page_threads) threads = page_threads_new(slice->profile, data.head);
    g_autofree uint32_t *spots = page_code_write(request, labels, data.head);
    g_autoptr(page_tree) tree = page_tree_new(request, labels, spots);
    struct page_parts parts = {
        .request = request,
        .events = events,
        .time = page_time_choose(request),
        .labels = labels,
        .threads = threads,
        .spots = spots,
        .tree = tree,
    };
    page_tree_write(tree, &data);
    page_samples_write(&parts, &data);
    set(data.head, "waits", page_waits(&parts));
    set(data.head, "topdown", base == NULL ? page_topdown(slice, labels) : json_array());
    set(data.head, "branches", base == NULL ? page_branches(slice, labels) : json_null());
    page_labels_write(labels, data.head);

    page_time_write(&parts.time, slice->profile, data.head);
    set(data.head, "liveBytes", page_heap_curve(slice->profile, page_time_span(&parts.time)));
    set(data.head, "events", page_events_describe(&events, request));
    set(data.head, "words", describe_words(request->selecting_words));
    profile_warn_of_debug_files(slice->profile);
    set(data.head, "recording", page_facts(slice));
    set(data.head, "base", base != NULL ? page_facts(base) : json_null());
    return page_data_encode(&data);
}

static char *encode_comparison(struct page_request request, GError **error)
{
    g_auto(profile_slice) later = profile_slice_copy(request.slice);
    g_auto(profile_slice) earlier = profile_slice_copy(request.base);
    profile_align_lines(&later, &earlier, true);
    request.slice = &later;
    request.base = &earlier;
    return encode(&request, error);
}

GString *export_page(const struct page_request *request, GError **error)
{
    g_autofree char *data =
        request->base != NULL ? encode_comparison(*request, error) : encode(request, error);
    if (data == NULL)
        return NULL;

    g_autofree char *target = profile_describe_target(request->slice->profile);
    g_autofree char *short_target = terminal_fit(target, TEXT_MIDDLE, 80);
    g_autofree char *title = g_markup_escape_text(short_target, -1);
    GString *page = g_string_new(NULL);
    g_string_printf(page,
                    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<meta name=\"generator\" content=\"Opsis " OPSIS_VERSION "\">\n"
                    "<title>%s \u00b7 Opsis</title>\n<script>\n%s</script>\n"
                    "<style>\n%s</style>\n%s"
                    "<div id=\"profile\" hidden>%s</div>\n"
                    "<script type=\"module\">\n%s</script>\n</html>\n",
                    title, asset_page_guard, asset_page_style, asset_page_body, data,
                    asset_page_script);
    return page;
}
