#include "export/page_code.h"

#include "annotate/disassembly.h"
#include "export/page_data.h"
#include "profile/binaries.h"

#include <inttypes.h>

enum {
    LISTINGS_MAX = 30,
    FUNCTION_SIZE_MAX = 1 << 20,
    WHOLE_FUNCTION_MAX = 1500, /* instructions; of a longer one, only those near samples */
    INSTRUCTION_CONTEXT = 8,
    LINE_CONTEXT = 4,
};
#define HOT_PERCENT 0.1

struct instruction {
    uint64_t elf_address;
    const char *text;
    const struct profile_place *place;
    bool is_sampled, is_kept, follows_gap;
};

struct lister {
    const struct page_request *request;
    const profile_table *table;
    json_t *spots;
    uint32_t *spot_of_frame;
};

struct listing {
    const struct row *row;
    GArray *instructions;
    GPtrArray *places;  /* whose lines are to be shown */
    idmap line_numbers; /* file and line -> 1 + index among those shown */
    char *no_source, *no_assembly;
};

/* Returns the line that the user would look for, or NULL. */
static const struct profile_place *line_at(struct profile_function *function, uint64_t elf_address)
{
    const struct profile_place *place = profile_place_own(profile_place_at(function, elf_address));
    return place->file != NULL && place->line != 0 ? place : NULL;
}

static const struct profile_place *line_of(const struct profile_frame *frame)
{
    return line_at(frame->function, profile_frame_address(frame));
}

static void keep_the_relevant(GArray *instructions)
{
    struct instruction *all = (void *)instructions->data;
    for (unsigned i = 0; i < instructions->len; i++) {
        all[i].is_kept |= instructions->len <= WHOLE_FUNCTION_MAX;
        for (unsigned near = i - MIN(i, INSTRUCTION_CONTEXT);
             all[i].is_sampled && near < MIN(i + INSTRUCTION_CONTEXT + 1, instructions->len);
             near++)
            all[near].is_kept = true;
    }

    unsigned kept = 0;
    bool is_in_gap = false;
    ARRAY_FOR_EACH (struct instruction, instruction, instructions) {
        instruction->follows_gap = is_in_gap;
        is_in_gap = !instruction->is_kept;
        if (instruction->is_kept)
            all[kept++] = *instruction;
    }
    g_array_set_size(instructions, kept);
}

/* Returns why it could not, or NULL. */
static char *disassemble(const struct lister *lister, struct listing *listing)
{
    struct profile_function *function = listing->row->function;
    if (!lister->request->has_code)
        return g_strdup("opview --no-source left it out");
    if (profile_disassembly_obstacle(function->image) != NULL)
        return g_strdup(profile_disassembly_obstacle(function->image));
    if (function->size > FUNCTION_SIZE_MAX)
        return g_strdup("the function is over 1 MiB long; see it with opannotate --assembly");

    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_ptr_array_add(rows, (void *)listing->row);
    char *arguments[] = {lister->table->profile->demangling != DEMANGLE_NONE ? "--demangle" : NULL,
                         NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) lines = profile_disassemble(lister->table, rows, arguments, NULL, &error);
    if (lines == NULL)
        return g_strdup(error->message);

    ARRAY_FOR_EACH (struct listing_line, line, lines) {
        char *rest;
        struct instruction instruction = {
            .elf_address = g_ascii_strtoull(line->text, &rest, 16),
            .is_sampled = line->samples != NULL,
        };
        if (rest == line->text || !g_str_has_prefix(rest, ":\t"))
            continue;
        instruction.text = profile_keep(lister->table->profile, rest + 2);
        g_array_append_val(listing->instructions, instruction);
    }
    keep_the_relevant(listing->instructions);
    return listing->instructions->len == 0 ? g_strdup("objdump listed no instructions") : NULL;
}

static void add_place(struct listing *listing, const struct profile_place *place)
{
    if (place != NULL)
        g_ptr_array_add(listing->places, (void *)place);
}

static int compare_places(const void *left, const void *right, void *first_file)
{
    const struct profile_place *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->file->tidy == first_file, a->file->tidy == first_file)
               ?: COMPARE(a->file->tidy->index, b->file->tidy->index) ?: COMPARE(a->line, b->line);
}

/* The function's own file comes first. */
static void gather_places(struct listing *listing)
{
    struct profile_function *function = listing->row->function;
    add_place(listing, line_at(function, function->elf_address));
    ARRAY_FOR_EACH (struct instruction, instruction, listing->instructions)
        add_place(listing, instruction->place = line_at(function, instruction->elf_address));
    for (unsigned i = 0; i < listing->row->details->len; i++)
        add_place(listing, line_of(((struct row *)listing->row->details->pdata[i])->frame));

    if (listing->places->len > 0) {
        const struct profile_place *first = listing->places->pdata[0];
        g_ptr_array_sort_with_data(listing->places, compare_places, (void *)first->file->tidy);
    }
}

static source_text *read_source(const struct lister *lister, struct listing *listing,
                                const struct profile_place *last)
{
    g_autoptr(GError) error = NULL;
    source_text *source =
        lister->request->has_code ? source_text_read(&lister->request->search, last, &error) : NULL;
    if (source == NULL && listing->no_source == NULL)
        listing->no_source = g_strdup(error ? error->message : "opview --no-source left it out");
    return source;
}

/* `places` are all in one file, in order. Without its text, only their own lines are listed. */
static void write_file(const struct lister *lister, struct listing *listing,
                       struct profile_place *const *places, unsigned count, json_t *files)
{
    const struct profile_source_file *file = places[0]->file->tidy;
    g_autoptr(source_text) source = read_source(lister, listing, places[count - 1]);
    uint64_t context = source != NULL ? LINE_CONTEXT : 0, length = source ? source->lines->len : 0;

    json_t *object = append_object(files), *lines = json_array();
    set(object, "path", printable(file->path));
    set(object, "lines", lines);
    for (uint64_t i = 0, line = 1; i < count; i++) {
        uint64_t wanted = places[i]->line, last = MAX(wanted, MIN(wanted + context, length));
        for (line = MAX(line, wanted - MIN(wanted, context)); line <= last; line++) {
            uint32_t *index = idmap_slot(&listing->line_numbers, file->index, (uint32_t)line);
            *index = (uint32_t)listing->line_numbers.used;
            json_array_append_new(
                lines, json_pack("[o,o]", number(line),
                                 text(line <= length ? source->lines->pdata[line - 1] : "")));
        }
    }
}

static const char *explain_lack_of_lines(const struct profile_image *image)
{
    if (image->recorded.kind == IMAGE_JIT)
        return "the runtime that generated this code gave no lines for it";
    if (image->hides_lines)
        return "only one of the two builds has lines; build both with -g";
    if (profile_image_description(image) == NULL)
        return image->absence;
    return "there is no debug information for it; build with -g, or install the debug symbols, "
           "and run opview again";
}

static json_t *write_files(const struct lister *lister, struct listing *listing)
{
    json_t *files = json_array();
    struct profile_place *const *places = (void *)listing->places->pdata;
    for (unsigned first = 0, next = 1; first < listing->places->len; next++) {
        if (next == listing->places->len || places[next]->file->tidy != places[first]->file->tidy) {
            write_file(lister, listing, places + first, next - first, files);
            first = next;
        }
    }

    if (listing->places->len == 0)
        listing->no_source = g_strdup(explain_lack_of_lines(listing->row->image));
    return files;
}

/* Among all the lines of the listing's files, or -1. */
static int line_index(struct listing *listing, const struct profile_place *place)
{
    return place != NULL
               ? (int)*idmap_slot(&listing->line_numbers, place->file->tidy->index, place->line) - 1
               : -1;
}

static json_t *write_instructions(struct listing *listing)
{
    json_t *array = json_array();
    ARRAY_FOR_EACH (struct instruction, instruction, listing->instructions) {
        g_autofree char *address = g_strdup_printf("%" PRIx64, instruction->elf_address);
        json_array_append_new(array, json_pack("[s,o,i,b]", address, text(instruction->text),
                                               line_index(listing, instruction->place),
                                               instruction->follows_gap));
    }
    return array;
}

static void write_spots(struct lister *lister, struct listing *listing, size_t listing_index)
{
    const struct profile *profile = lister->table->profile;
    for (unsigned i = 0; i < listing->row->details->len; i++) {
        struct profile_frame *frame = ((struct row *)listing->row->details->pdata[i])->frame;
        size_t before = ARRAY_COUNT_AT_MOST(listing->instructions, struct instruction,
                                            profile_frame_address(frame));
        json_array_append_new(lister->spots,
                              json_pack("[i,i,i]", (int)listing_index, (int)before - 1,
                                        line_index(listing, line_of(frame))));
        lister->spot_of_frame[frame - profile_frame_at(profile, 0)] =
            (uint32_t)json_array_size(lister->spots);
    }
}

static void write_listing(struct lister *lister, const struct row *row, uint32_t label,
                          json_t *listings)
{
    g_autoptr(GArray) instructions = ARRAY_NEW(struct instruction);
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    struct listing listing = {.row = row, .instructions = instructions, .places = places};
    listing.no_assembly = disassemble(lister, &listing);
    gather_places(&listing);

    json_t *object = append_object(listings);
    set(object, "label", number(label));
    set(object, "files", write_files(lister, &listing));
    set(object, "instructions", write_instructions(&listing));
    set(object, "noSource", printable(listing.no_source ?: ""));
    set(object, "noAssembly", printable(listing.no_assembly ?: ""));
    write_spots(lister, &listing, json_array_size(listings) - 1);

    idmap_clear(&listing.line_numbers);
    g_free(listing.no_source);
    g_free(listing.no_assembly);
}

static double heat_of(const profile_table *table, const struct row *row)
{
    double heat = 0;
    for (unsigned i = 0; i < profile_table_width(table); i++)
        heat = MAX(heat, profile_table_percent(table, row, i, NULL));
    return heat;
}

static int compare_heat(const void *left, const void *right, void *table)
{
    return COMPARE(heat_of(table, *(void *const *)right), heat_of(table, *(void *const *)left));
}

uint32_t *page_code_write(const struct page_request *request, const page_tree *tree, json_t *head)
{
    struct table_request wanted = {
        .level = LEVEL_FUNCTION, .merging = MERGE_ALL_BUT_EVENTS, .details = true};
    g_autoptr(profile_table) table = profile_table_new(request->profile, &wanted);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, HOT_PERCENT);
    g_ptr_array_sort_with_data(rows, compare_heat, table);

    /* A function whose code is not at hand is listed for the sake of the reason, and costs nothing,
     * so it does not take the place of one whose code is. */
    struct lister lister = {
        .request = request,
        .table = table,
        .spots = json_array(),
        .spot_of_frame = g_new0(uint32_t, request->profile->frames->len),
    };
    json_t *listings = json_array();
    for (unsigned i = 0, room = LISTINGS_MAX; i < rows->len && room > 0; i++) {
        const struct row *row = rows->pdata[i];
        if (!profile_function_has_extent(row->function) || row->details == NULL)
            continue;
        write_listing(&lister, row, page_tree_label_of(tree, row->function), listings);
        room -= profile_disassembly_obstacle(row->image) == NULL;
    }
    set(head, "listings", listings);
    set(head, "spots", lister.spots);
    return lister.spot_of_frame;
}
