#include "top/page.h"

#include "base/text.h"
#include "profile/table.h"
#include "top/calls.h"
#include "top/code.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SELF, TOTAL, TEXT, PLACE };
enum { PLACE_WIDTH_MAX = 28, PLAIN_TEXT_WIDTH = 40 };

static void clear_line(void *data)
{
    struct page_line *line = data;
    g_free(line->key);
    g_free(line->text);
    g_free(line->place);
}

void page_free(page *self)
{
    if (self == NULL)
        return;
    g_free(self->title);
    g_array_unref(self->lines);
    g_free(self);
}

void page_add(page *self, struct page_line line)
{
    g_array_append_val(self->lines, line);
}

void page_add_heading(page *self, const char *text)
{
    page_add(self, (struct page_line){.text = g_strdup(text), .is_heading = true});
}

char *page_function_key(const struct profile_function *function)
{
    return g_strdup_printf("%" PRIx64 " %s %s", function->file_offset,
                           function->image->recorded.path, function->mangled);
}

static const char *name_of_image(const struct profile_image *image)
{
    return image->recorded.kind == IMAGE_KERNEL ? "[kernel]" : image->recorded.path;
}

struct page_line page_function_line(const struct profile_function *function, double self,
                                    double total)
{
    return (struct page_line){
        .key = page_function_key(function),
        .self = self,
        .total = total,
        .text = g_strdup(profile_function_name(function)),
        .place = g_strdup(text_base_name(name_of_image(function->image))),
        .is_heading = false,
    };
}

static int compare_lines(const void *left, const void *right, void *is_by_total)
{
    const struct page_line *a = left, *b = right;
    int by_self = COMPARE(b->self, a->self), by_total = COMPARE(b->total, a->total);
    return (*(bool *)is_by_total ? by_total ?: by_self : by_self ?: by_total)
               ?: strcmp(a->text, b->text);
}

void page_sort(page *self, unsigned first, bool is_by_total)
{
    if (first < self->lines->len)
        qsort_r(page_line_at(self, first), self->lines->len - first, sizeof(struct page_line),
                compare_lines, &is_by_total);
}

static struct page_line line_of_row(enum page_kind kind, const struct row *row, uint64_t whole)
{
    double self = profile_percent(row->cells[0].self.weight, whole);
    if (kind == PAGE_SYMBOLS)
        return page_function_line(row->function, self,
                                  profile_percent(row->cells[0].inclusive.weight, whole));

    const char *path = name_of_image(row->image);
    if (kind == PAGE_IMAGES)
        return (struct page_line){.key = g_strdup(path), .self = self, .text = g_strdup(path)};
    char *pid = row->group->id != PROFILE_NO_ID ? g_strdup_printf("%u", row->group->id) : NULL;
    return (struct page_line){
        .key = pid,
        .self = self,
        .text = g_strdup(row->group->name ?: "[unknown]"),
        .place = g_strdup(pid),
    };
}

static void fill_list(page *self, const profile_slice *slice, const struct page_request *request)
{
    static const struct {
        const char *title, *labels[4];
        struct table_request request;
    } lists[] = {
        {"Symbols",
         {"Self", "Total", "Symbol", "Image"},
         {.level = LEVEL_FUNCTION, .inclusive = true}},
        {"Images", {"Self", NULL, "Image", NULL}, {.level = LEVEL_IMAGE}},
        {"Processes", {"Self", NULL, "Process", "Pid"}, {.level = LEVEL_GROUP, .by = BY_PROCESS}},
    };
    const char *image = self->kind == PAGE_SYMBOLS ? request->image : NULL;
    self->title = g_strconcat(lists[self->kind].title, image != NULL ? " of " : "", image, NULL);
    memcpy(self->labels, lists[self->kind].labels, sizeof self->labels);

    struct table_request wanted = lists[self->kind].request;
    wanted.merging = self->kind == PAGE_PROCESSES ? MERGE_ALL & ~MERGE_APPLICATIONS : MERGE_ALL;
    uint64_t whole = profile_slice_total(slice).weight;
    g_autoptr(profile_table) table = profile_table_new(slice, &wanted);
    for (unsigned i = 0; i < table->rows->len; i++) {
        const struct row *row = table->rows->pdata[i];
        if (image == NULL || g_str_equal(image, name_of_image(row->image)))
            page_add(self, line_of_row(self->kind, row, whole));
    }
    page_sort(self, 0, request->is_by_total);
}

static const struct profile_function *find_function(const struct profile *profile,
                                                    const char *wanted)
{
    uint64_t file_offset = g_ascii_strtoull(wanted, NULL, 16);
    for (unsigned i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile->functions->pdata[i];
        g_autofree char *key =
            function->file_offset == file_offset ? page_function_key(function) : NULL;
        if (g_strcmp0(key, wanted) == 0)
            return function;
    }
    return NULL;
}

static void fill_for_function(page *self, const profile_slice *slice,
                              const struct page_request *request)
{
    static const char *const titles[] = {"Callers and callees", "Source", "Assembly"};
    const struct profile_function *function = find_function(slice->profile, request->function);
    self->title = g_strconcat(titles[self->kind - PAGE_CALLS], function != NULL ? " of " : "",
                              function != NULL ? profile_function_name(function) : NULL, NULL);

    if (function == NULL)
        page_add_heading(self, "This function has no recent samples.");
    else if (self->kind == PAGE_CALLS)
        page_fill_calls(self, slice, function);
    else
        page_fill_code(self, slice, function);
}

page *page_new(const snapshot *recent, const struct page_request *request)
{
    page *self = g_new(page, 1);
    *self = (page){.kind = request->kind, .lines = ARRAY_NEW(struct page_line)};
    g_array_set_clear_func(self->lines, clear_line);
    g_auto(profile_slice) slice =
        profile_slice_narrow(&recent->busy, (struct slice_filter){.pid = request->pid});
    if (request->kind < PAGE_CALLS)
        fill_list(self, &slice, request);
    else
        fill_for_function(self, &slice, request);

    if (request->pid != 0) {
        g_autofree char *title = self->title;
        self->title = g_strdup_printf("%s, in pid %u", title, request->pid);
    }
    return self;
}

static void append_fitted(GString *out, const char *text, enum text_kind kind, unsigned room,
                          unsigned padded)
{
    g_autofree char *fitted = terminal_fit(text, kind, room);
    unsigned columns = terminal_columns(fitted);
    g_string_append_printf(out, "%s%*s", fitted, (int)(padded - MIN(columns, padded)), "");
}

char *page_format(const page *self, const struct page_line *line, unsigned width)
{
    static const enum text_kind kinds[] = {TEXT_NAME, TEXT_PATH, TEXT_MIDDLE,
                                           TEXT_NAME, TEXT_CODE, TEXT_CODE};
    if (line != NULL && line->is_heading)
        return terminal_fit(line->text, TEXT_CODE, width);

    GString *out = g_string_new(NULL);
    for (int column = SELF; column <= TOTAL; column++) {
        double percent = line == NULL ? 0 : (column == SELF ? line->self : line->total);
        if (self->labels[column] != NULL && percent > 0)
            g_string_append_printf(out, "%6.1f%%", percent);
        else if (self->labels[column] != NULL)
            g_string_append_printf(out, "%7s", line == NULL ? self->labels[column] : "");
    }
    g_string_append(out, "  ");

    /* On a narrow screen the name matters more than its place. */
    unsigned room = width - MIN(width, (unsigned)out->len);
    unsigned place_width = self->labels[PLACE] != NULL ? MIN(room / 3, PLACE_WIDTH_MAX) : 0;
    bool has_place = self->labels[PLACE] != NULL && (width == 0 || place_width >= 10);
    unsigned text_width = width == 0 ? 0 : MAX(room - (has_place ? place_width + 2 : 0), 1);

    append_fitted(out, line != NULL ? line->text : self->labels[TEXT] ?: "", kinds[self->kind],
                  text_width, has_place ? text_width ?: PLAIN_TEXT_WIDTH : 0);
    if (has_place)
        append_fitted(g_string_append(out, "  "),
                      line != NULL ? line->place ?: "" : self->labels[PLACE], TEXT_MIDDLE,
                      width == 0 ? 0 : place_width, 0);
    return g_string_free(out, FALSE);
}
