#include "annotate/annotation.h"

static void free_file(void *data)
{
    struct annotated_file *file = data;
    row_free(file->total);
    g_hash_table_unref(file->lines);
    g_ptr_array_unref(file->functions);
    g_hash_table_unref(file->starts);
    g_ptr_array_unref(file->last_places);
    g_free(file);
}

static void note_last_place(GPtrArray *last_places, const struct profile_place *place)
{
    for (unsigned i = 0; i < last_places->len; i++) {
        const struct profile_place *known = last_places->pdata[i];
        if (known->function->image == place->function->image) {
            last_places->pdata[i] = (void *)(place->line > known->line ? place : known);
            return;
        }
    }
    g_ptr_array_add(last_places, (void *)place);
}

static void add_detail(const profile_table *table, GPtrArray *files, GHashTable *by_source,
                       const struct row *detail)
{
    const struct profile_place *place = row_place(detail);
    if (place->file == NULL)
        return;

    struct annotated_file *file = g_hash_table_lookup(by_source, place->file->normalized);
    if (file == NULL) {
        file = g_new(struct annotated_file, 1);
        *file = (struct annotated_file){
            .file = place->file,
            .total = profile_table_new_row(table),
            .lines = g_hash_table_new_full(NULL, NULL, NULL, row_free),
            .functions = g_ptr_array_new(),
            .starts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
            .last_places = g_ptr_array_new(),
        };
        g_hash_table_insert(by_source, (void *)place->file->normalized, file);
        g_ptr_array_add(files, file);
    }

    struct row *line = g_hash_table_lookup(file->lines, GUINT_TO_POINTER(place->line));
    if (line == NULL)
        g_hash_table_insert(file->lines, GUINT_TO_POINTER(place->line),
                            line = profile_table_new_row(table));
    profile_table_add_row(table, line, detail);
    profile_table_add_row(table, file->total, detail);
    note_last_place(file->last_places, place);
}

static void add_function(struct annotated_file *file, struct row *function)
{
    void *line = GUINT_TO_POINTER(row_place(function)->line);
    if (!g_hash_table_contains(file->starts, line))
        g_hash_table_insert(file->starts, line, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(file->starts, line), function);
    g_ptr_array_add(file->functions, function);
}

static int compare_functions(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return COMPARE(row_place(a)->line, row_place(b)->line)
               ?: COMPARE(a->function->elf_address, b->function->elf_address);
}

static int compare_files(const void *left, const void *right)
{
    const struct annotated_file *a = *(struct annotated_file *const *)left;
    const struct annotated_file *b = *(struct annotated_file *const *)right;
    return COMPARE(b->total->cells[0].self.weight, a->total->cells[0].self.weight)
               ?: strcmp(a->file->path, b->file->path);
}

GPtrArray *profile_annotate(const profile_table *table)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    g_autoptr(GHashTable) by_source = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < table->rows->len; i++) {
        const struct row *row = table->rows->pdata[i];
        for (unsigned j = 0; j < row->details->len; j++)
            add_detail(table, files, by_source, row->details->pdata[j]);
    }

    g_autoptr(GPtrArray) functions = profile_table_filter(table, table->rows, NULL, 0);
    g_ptr_array_sort(functions, compare_functions);
    for (unsigned i = 0; i < functions->len; i++) {
        const struct profile_source_file *source = row_place(functions->pdata[i])->file;
        struct annotated_file *file =
            g_hash_table_lookup(by_source, source != NULL ? source->normalized : NULL);
        if (file != NULL)
            add_function(file, functions->pdata[i]);
    }
    g_ptr_array_sort(files, compare_files);
    return files;
}

source_text *annotated_file_read(const struct annotated_file *file,
                                 const struct source_search *search, GError **error)
{
    source_text *text = NULL;
    for (unsigned i = 0; i < file->last_places->len && (i == 0 || text != NULL); i++) {
        source_text_free(text);
        text = source_text_read(search, file->last_places->pdata[i], error);
    }
    return text;
}

/* Returns the innermost line in `file` of `place` and the calls it was inlined through; or 0. */
static uint32_t line_in(const struct profile_source_file *file, const struct profile_place *place)
{
    for (; place != NULL; place = place->caller) {
        if (place->file != NULL && place->file->normalized == file->normalized)
            return place->line;
    }
    return 0;
}

bool annotated_function_read(annotated_function *annotated, const struct row *row,
                             const struct source_search *search, GError **error)
{
    const struct profile_place *start =
        profile_place_outermost(profile_function_place(row->function));
    annotated->text = source_text_read(search, start, error);
    if (annotated->text == NULL)
        return false;

    uint32_t line_count = annotated->text->lines->len;
    annotated->weights = g_new0(uint64_t, line_count + 1);
    for (unsigned i = 0; i < row->details->len; i++) {
        const struct row *detail = row->details->pdata[i];
        uint32_t line = line_in(start->file, row_place(detail));
        annotated->weights[line <= line_count ? line : 0] += detail->cells[0].self.weight;
    }
    return true;
}

void annotated_function_clear(annotated_function *annotated)
{
    source_text_free(annotated->text);
    g_free(annotated->weights);
}
