#include "tools/row_options.h"

#include "base/error.h"
#include "base/text.h"

bool row_options_parse_threshold(const char *text, double *percent, GError **error)
{
    char *end;
    *percent = g_ascii_strtod(text, &end);
    return (end != text && (*end == '\0' || g_str_equal(end, "%")) && *percent >= 0 &&
            *percent <= 100) ||
           fail(error, ERROR_USAGE, "illegal threshold value: %s allowed range: [0-100]", text);
}

void row_options_init(struct row_options *options)
{
    *options = (struct row_options){
        .table =
            {
                {"threshold", 't', "PERCENT", "hide what is smaller", .text = &options->threshold},
                {"merge", 'm', "cpu|tid|tgid|unitmask|lib|all,...", "sum over these",
                 .text = &options->merge},
                {"include-symbols", 'i', "LIST", "only these symbols",
                 .text = &options->include_symbols},
                {"exclude-symbols", 'e', "LIST", "not these symbols",
                 .text = &options->exclude_symbols},
            },
    };
}

bool row_options_parse(struct row_options *options, GError **error)
{
    struct table_request *request = &options->request;
    if (options->include_symbols != NULL)
        request->include_symbols = text_split_list(options->include_symbols);
    if (options->exclude_symbols != NULL)
        request->exclude_symbols = text_split_list(options->exclude_symbols);
    return row_options_parse_threshold(options->threshold ?: "0", &options->percent, error) &&
           merging_parse(options->merge ?: "", &request->merging, error);
}

void row_options_clear(struct row_options *options)
{
    g_strfreev(options->request.include_symbols);
    g_strfreev(options->request.exclude_symbols);
}
