#include "top/code.h"

#include "annotate/disassembly.h"
#include "base/error.h"
#include "profile/binaries.h"

/* A reason is often longer than a line. */
static void add_reason(page *self, const char *reason)
{
    g_auto(GStrv) clauses = g_strsplit(reason, "; ", -1);
    for (char **clause = clauses; *clause != NULL; clause++)
        page_add_heading(self, *clause);
}

/* Code that was inlined from another file is charged to the line that called it. */
static uint32_t line_in(const struct profile_source_file *file, const struct profile_place *place)
{
    for (; place != NULL; place = place->caller) {
        if (place->file != NULL && place->file->tidy == file->tidy)
            return place->line;
    }
    return 0;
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

    g_autoptr(source_text) text = source_text_read(&(struct source_search){0}, start, error);
    if (text == NULL)
        return false;
    page_add_heading(self, text->location);
    for (unsigned i = 0; i < text->lines->len; i++) {
        char *numbered = g_strdup_printf("%5u | %s", i + 1, (char *)text->lines->pdata[i]);
        page_add(self, (struct page_line){.text = numbered});
    }

    double elsewhere = 0;
    for (unsigned i = 0; i < row->details->len; i++) {
        const struct row *detail = row->details->pdata[i];
        uint32_t line = line_in(start->file, row_place(detail));
        *(line > 0 && line < self->lines->len ? &page_line_at(self, line)->self : &elsewhere) +=
            profile_percent(detail->cells[0].self.weight, row->cells[0].self.weight);
    }
    if (elsewhere > 0)
        page_add(self, (struct page_line){.self = elsewhere,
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

static bool add_code(page *self, struct profile *profile, const struct profile_function *function,
                     GError **error)
{
    if (profile->tallies->len == 0)
        return fail(error, ERROR_NOT_FOUND,
                    "This function has no samples of its own; 'c' shows what it calls");
    if (!profile_function_has_extent(function))
        return fail(error, ERROR_NOT_FOUND, "These samples are in no known function");
    if (profile_image_binary(function->image) == NULL)
        return fail(error, ERROR_NOT_FOUND, "%s cannot be shown; %s",
                    function->image->recorded.path, function->image->absence);

    struct table_request request = {.level = LEVEL_FUNCTION, .merging = MERGE_ALL, .details = true};
    g_autoptr(profile_table) table = profile_table_new(profile, &request);
    const struct row *row = table->rows->pdata[0];
    return self->kind == PAGE_SOURCE ? add_source(self, row, error)
                                     : add_assembly(self, table, row, error);
}

void page_fill_code(page *self, snapshot *shot, uint32_t pid, struct profile_function *function)
{
    g_autoptr(GError) error = NULL;
    snapshot_focus(shot, pid, function);
    if (add_code(self, shot->profile, function, &error))
        self->labels[0] = "Share";
    else
        add_reason(self, error->message);
}
