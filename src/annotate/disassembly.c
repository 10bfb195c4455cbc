#include "annotate/disassembly.h"

#include "base/text.h"

#include <inttypes.h>

enum { SEPARATE_RUNS_MAX = 50, CONTEXT_LINES = 5 };

struct quoted_file {
    source_text *text;        /* NULL if it is missing or has changed */
    uint32_t latest, highest; /* of the lines shown in this run */
};

/* One run of objdump. A line is kept if the next instruction is in a function that is wanted. */
struct listing {
    const profile_table *table;
    GArray *lines;
    const struct source_search *search;
    GHashTable *files;   /* profile_source_file -> quoted_file */
    unsigned kept_count; /* the lines before this are kept for sure */
    bool is_past_banner;

    struct row *const *function, *const *end; /* the next that is wanted, by address */
    bool is_named;                            /* it has been given its line */
    unsigned detail;                          /* its next one to be placed */
    unsigned instruction;                     /* 1 + the index of its latest line, or 0 */
};

static void clear_line(void *data)
{
    struct listing_line *line = data;
    g_free(line->text);
    row_free(line->samples);
}

static void add_line(struct listing *listing, const char *text, const struct row *function)
{
    struct listing_line line = {
        .text = text_printable_line(text), .function = function, .samples = NULL};
    g_array_append_val(listing->lines, line);
}

static void free_quoted_file(void *data)
{
    struct quoted_file *file = data;
    source_text_free(file->text);
    g_free(file);
}

static struct quoted_file *find_file(struct listing *listing, const struct profile_place *place)
{
    struct quoted_file *file = g_hash_table_lookup(listing->files, place->file);
    if (file != NULL)
        return file;

    g_autoptr(GError) error = NULL;
    file = g_new0(struct quoted_file, 1);
    file->text = source_text_read(listing->search, place, &error);
    if (error != NULL)
        profile_warn(listing->table->profile, "%s", error->message);
    g_hash_table_insert(listing->files, (void *)place->file, file);
    return file;
}

/* A line is shown each time that its file comes back to it, after some that are new. */
static void add_source(struct listing *listing, const struct profile_place *place)
{
    struct quoted_file *file = place->line != 0 ? find_file(listing, place) : NULL;
    if (file == NULL || file->text == NULL || file->latest == place->line)
        return;

    uint32_t line = MAX(place->line - MIN(place->line, CONTEXT_LINES), file->highest + 1);
    for (line = MIN(line, place->line); line <= MIN(place->line, file->text->lines->len); line++)
        add_line(listing, file->text->lines->pdata[line - 1], NULL);
    file->latest = place->line;
    file->highest = MAX(file->highest, place->line);
}

static void rewind_file(void *key, void *value, void *unused)
{
    (void)key;
    (void)unused;
    struct quoted_file *file = value;
    file->latest = file->highest = 0;
}

/* A sample can point into an instruction, so each goes to the last one that starts no later. */
static void place_samples_below(struct listing *listing, uint64_t elf_address)
{
    const GPtrArray *details = (*listing->function)->details;
    for (; listing->instruction != 0 && listing->detail < details->len; listing->detail++) {
        const struct row *detail = details->pdata[listing->detail];
        if (profile_frame_address(detail->frame) >= elf_address)
            return;
        struct listing_line *line =
            &g_array_index(listing->lines, struct listing_line, listing->instruction - 1);
        line->samples = line->samples ?: profile_table_new_row(listing->table);
        profile_table_add_row(listing->table, line->samples, detail);
    }
}

/* Returns whether `elf_address` is in a function that is wanted. */
static bool move_to(struct listing *listing, uint64_t elf_address)
{
    for (; listing->function < listing->end; listing->function++) {
        const struct profile_function *function = (*listing->function)->function;
        if (elf_address < function->elf_address + function->size)
            return elf_address >= function->elf_address;
        place_samples_below(listing, UINT64_MAX);
        listing->is_named = false;
        listing->detail = listing->instruction = 0;
    }
    return false;
}

static void add_instruction(struct listing *listing, const char *text, uint64_t elf_address)
{
    if (!move_to(listing, elf_address)) {
        g_array_set_size(listing->lines, listing->kept_count);
        listing->is_named = false;
        return;
    }

    const struct row *row = *listing->function;
    if (!listing->is_named) { /* objdump knows no symbol for it */
        g_autofree char *name = g_strdup_printf("%016" PRIx64 " <%s>:", elf_address, row_name(row));
        add_line(listing, name, row);
    }
    place_samples_below(listing, elf_address);
    if (listing->search != NULL)
        add_source(listing, profile_place_at(row->function, elf_address));
    add_line(listing, text, NULL);
    struct listing_line *line =
        &g_array_index(listing->lines, struct listing_line, listing->lines->len - 1);
    line->instruction = strchr(line->text, '\t') + 1;
    line->elf_address = elf_address;
    listing->is_named = true;
    listing->kept_count = listing->instruction = listing->lines->len;
}

static void take_line(void *context, const char *text)
{
    struct listing *listing = context;
    const char *digits = text + strspn(text, " "),
               *rest = digits + strspn(digits, "0123456789abcdef");
    uint64_t elf_address = g_ascii_strtoull(digits, NULL, 16);

    /* A label in the source, such as "bad:", can look like an instruction, but not like a near one.
     */
    const struct profile_function *last = listing->end[-1]->function;
    bool is_placed = rest > digits && elf_address < last->elf_address + last->size;
    bool is_name =
        is_placed && digits == text && g_str_has_prefix(rest, " <") && g_str_has_suffix(rest, ">:");
    if (is_name && !listing->is_past_banner)
        listing->kept_count = listing->lines->len;
    listing->is_past_banner |= is_name;

    if (is_placed && listing->is_past_banner && g_str_has_prefix(rest, ":\t")) {
        add_instruction(listing, text, elf_address);
    } else if (is_name && move_to(listing, elf_address) && !listing->is_named) {
        add_line(listing, text, *listing->function);
        listing->is_named = true;
    } else {
        add_line(listing, text, NULL);
    }
}

static bool run(struct listing listing, GStrv arguments, GError **error)
{
    const struct profile_function *first = listing.function[0]->function;
    const struct profile_function *last = listing.end[-1]->function;
    struct objdump_request request = {
        .arguments = arguments, .take_line = take_line, .context = &listing};
    listing.kept_count = listing.lines->len;
    bool is_done = objdump_reads_file_of(first->image)
                       ? objdump_list_file(&request, first, last, error)
                       : objdump_list_copies(&request, &first, 1, error);
    move_to(&listing, UINT64_MAX);
    return is_done;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return COMPARE(a->function->elf_address, b->function->elf_address);
}

GArray *profile_disassemble(const profile_table *table, const GPtrArray *functions, GStrv arguments,
                            const struct source_search *search, GError **error)
{
    g_autoptr(GArray) lines = ARRAY_NEW(struct listing_line);
    g_array_set_clear_func(lines, clear_line);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, functions, NULL, 0);
    g_autoptr(GHashTable) files = g_hash_table_new_full(NULL, NULL, NULL, free_quoted_file);
    const struct profile_image *image = ((struct row *)rows->pdata[0])->function->image;
    bool is_in_one_piece = objdump_reads_file_in_one_piece(image);
    unsigned per_run = rows->len > SEPARATE_RUNS_MAX && is_in_one_piece ? rows->len : 1;
    if (per_run > 1)
        g_ptr_array_sort(rows, compare_addresses);

    for (unsigned i = 0; i < rows->len; i += per_run) {
        struct row *const *first = (struct row *const *)&rows->pdata[i];
        struct listing listing = {
            .table = table,
            .lines = lines,
            .search = search,
            .files = files,
            .function = first,
            .end = first + per_run,
        };
        table->profile->progress("disassembling", image->recorded.path);
        g_hash_table_foreach(files, rewind_file, NULL);
        if (!run(listing, arguments, error))
            return NULL;
    }
    return g_steal_pointer(&lines);
}
