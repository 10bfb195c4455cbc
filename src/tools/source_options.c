#include "tools/source_options.h"

#include "base/error.h"
#include "base/text.h"

void source_options_init(struct source_options *options, bool has_letters)
{
    *options = (struct source_options){
        .table =
            {
                {"search-dirs", has_letters ? 'd' : 0, "DIRS",
                 "seek sources below these directories first", .text = &options->search_dirs},
                {"base-dirs", has_letters ? 'b' : 0, "DIRS",
                 "take these off the sources' paths for that", .text = &options->base_dirs},
            },
    };
}

bool source_options_parse(struct source_options *options, GError **error)
{
    options->search.directories = text_split_list(options->search_dirs ?: "");
    options->search.bases = text_split_list(options->base_dirs ?: "");
    return options->base_dirs == NULL || options->search_dirs != NULL ||
           fail(error, ERROR_USAGE,
                "--base-dirs is useless unless you specify an alternative source location with "
                "--search-dirs");
}

void source_options_clear(struct source_options *options)
{
    g_strfreev(options->search.directories);
    g_strfreev(options->search.bases);
}
