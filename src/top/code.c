#include "top/code.h"

#include "annotate/annotation.h"
#include "annotate/disassembly.h"
#include "base/error.h"
#include "profile/binaries.h"
#include "profile/language_blame.h"

/* A reason is often longer than a line. */
static void add_reason(page *self, const char *reason)
{
    g_auto(GStrv) clauses = g_strsplit(reason, "; ", -1);
    for (char **clause = clauses; *clause != NULL; clause++)
        page_add_heading(self, *clause);
}

static bool add_source(page *self, const struct row *row, GError **error)
{
    const struct profile_place *start =
        profile_place_outermost(profile_function_place(row->function));
    if (start->file == NULL)
        return fail(error, ERROR_NOT_FOUND,
                    "%s has no lines for this function; build it with -g, or install its debug "
                    "files; 'a' shows the assembly",
                    row->image->recorded.path);

    g_auto(annotated_function) source = {0};
    if (!annotated_function_read(&source, row, &(struct source_search){0}, error))
        return false;

    uint64_t whole = row->cells[0].self.weight;
    page_add_heading(self, source.text->location);
    for (unsigned line = 1; line <= source.text->lines->len; line++) {
        char *text = g_strdup_printf("%5u | %s", line, (char *)source.text->lines->pdata[line - 1]);
        page_add(self, (struct page_line){.self = profile_percent(source.weights[line], whole),
                                          .text = text});
    }
    if (source.weights[0] > 0)
        page_add(self, (struct page_line){.self = profile_percent(source.weights[0], whole),
                                          .text = g_strdup("(on no line of this file)")});
    return true;
}

static bool add_assembly(page *self, const profile_table *table, const struct row *row,
                         GError **error)
{
    g_autoptr(GArray) lines =
        profile_disassemble(table, table->rows, (char *[]){"--no-show-raw-insn", NULL},
                            &(struct source_search){0}, error);
    if (lines == NULL)
        return false;
    ARRAY_FOR_EACH (struct listing_line, line, lines) {
        uint64_t weight = line->samples != NULL ? line->samples->cells[0].self.weight : 0;
        page_add(self,
                 (struct page_line){.self = profile_percent(weight, row->cells[0].self.weight),
                                    .text = g_strdup(line->text)});
    }
    return true;
}

static bool add_code(page *self, const profile_slice *slice,
                     const struct profile_function *function, GError **error)
{
    if (profile_slice_is_empty(slice))
        return fail(error, ERROR_NOT_FOUND,
                    "This function has no samples of its own; 'c' shows what it calls");
    if (!profile_function_has_extent(function))
        return fail(error, ERROR_NOT_FOUND, "These samples are in no known function");
    bool needs_binary = self->kind != PAGE_SOURCE || !profile_image_is_source(function->image);
    if (needs_binary && profile_image_binary(function->image) == NULL)
        return fail(error, ERROR_NOT_FOUND, "%s cannot be shown; %s",
                    function->image->recorded.path, profile_image_absence(function->image));

    struct table_request request = {.level = LEVEL_FUNCTION, .merging = MERGE_ALL, .details = true};
    g_autoptr(profile_table) table = profile_table_new(slice, &request);
    const struct row *row = table->rows->pdata[0];
    return self->kind == PAGE_SOURCE ? add_source(self, row, error)
                                     : add_assembly(self, table, row, error);
}

void page_fill_code(page *self, const profile_slice *slice, const struct profile_function *function)
{
    g_autoptr(GError) error = NULL;
    g_auto(profile_slice) charged = profile_image_is_source(function->image)
                                        ? profile_slice_in_language(slice)
                                        : profile_slice_copy(slice);
    g_auto(profile_slice) own =
        profile_slice_narrow(&charged, (struct slice_filter){.function = function});
    if (add_code(self, &own, function, &error))
        self->labels[0] = "Share";
    else
        add_reason(self, error->message);
}
