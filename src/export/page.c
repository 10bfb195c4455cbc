#include "export/page.h"

#include "base/terminal.h"
#include "export/assets.h"
#include "export/page_code.h"
#include "export/page_data.h"
#include "export/page_facts.h"
#include "export/page_samples.h"
#include "profile/binaries.h"
#include "profile/difference.h"

/* The browser is told to refuse every request. Tools that drive a browser need eval. */
#define POLICY                                                                                  \
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; " \
    "img-src data:"

static char *encode(const struct page_request *request, GError **error)
{
    g_auto(page_data) data = page_data_make();
    g_autoptr(page_tree) tree = page_tree_new(request->slice, request->base);
    page_tree_write(tree, &data);
    g_autofree uint32_t *spots = page_code_write(request, tree, data.head);
    if (!page_samples_write(request, tree, spots, &data, error))
        return NULL;
    profile_warn_of_debug_files(request->slice->profile);
    set(data.head, "recording", page_facts(request->slice));
    set(data.head, "base", request->base != NULL ? page_facts(request->base) : json_null());
    set(data.head, "caveats", page_caveats(request->slice, request->base));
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
                    "<title>%s \u00b7 Opsis</title>\n<style>\n%s</style>\n%s"
                    "<div id=\"profile\" hidden>%s</div>\n"
                    "<script type=\"module\">\n%s</script>\n</html>\n",
                    title, asset_page_style, asset_page_body, data, asset_page_script);
    return page;
}
