#include "annotate/excerpt.h"

#include "annotate/disassembly.h"
#include "profile/binaries.h"

enum {
    EXCERPTS_MAX = 30,
    FUNCTION_SIZE_MAX = 1 << 20,
    WHOLE_FUNCTION_MAX = 1500, /* instructions; of a longer one, only those near samples */
    INSTRUCTION_CONTEXT = 8,
    LINE_CONTEXT = 4,
    LINE_LENGTH_MAX = 1000, /* characters */
};
#define HOT_PERCENT 0.1

#define LEFT_OUT "opview --no-source left it out"

struct instruction {
    uint64_t elf_address;
    const char *text;
    const struct profile_place *place;
    bool is_sampled, is_kept, follows_gap;
};

/* The making of one excerpt. */
struct draft {
    const profile_table *table;
    const struct source_search *search; /* or NULL */
    const struct row *row;
    GArray *instructions;
    GPtrArray *places;  /* whose lines are to be shown */
    idmap line_numbers; /* file and line -> 1 + index among those shown */
    struct excerpt excerpt;
};

/* Returns the line that the user would look for, or NULL. */
static const struct profile_place *line_to_show(const struct profile_place *place)
{
    place = profile_place_own(place);
    return place->file != NULL && place->line != 0 ? place : NULL;
}

static const struct profile_place *line_at(const struct draft *draft, uint64_t elf_address)
{
    return line_to_show(
        profile_slice_place_at(&draft->table->slice, draft->row->function, elf_address));
}

static const struct profile_place *line_of(const struct draft *draft,
                                           const struct profile_frame *frame)
{
    return line_to_show(profile_slice_place(&draft->table->slice, frame));
}

static const struct profile_frame *sampled_frame(const struct draft *draft, unsigned index)
{
    return ((const struct row *)draft->row->details->pdata[index])->frame;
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
static char *disassemble(struct draft *draft)
{
    const struct profile *profile = draft->table->profile;
    const struct profile_function *function = draft->row->function;
    if (draft->search == NULL)
        return g_strdup(LEFT_OUT);
    if (profile_disassembly_obstacle(function->image) != NULL)
        return g_strdup(profile_disassembly_obstacle(function->image));
    if (function->size > FUNCTION_SIZE_MAX)
        return g_strdup("the function is over 1 MiB long; see it with opannotate --assembly");

    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_ptr_array_add(rows, (void *)draft->row);
    char *arguments[] = {profile->demangling != DEMANGLE_NONE ? "--demangle" : NULL, NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) lines = profile_disassemble(draft->table, rows, arguments, NULL, &error);
    if (lines == NULL)
        return g_strdup(error->message);

    ARRAY_FOR_EACH (const struct listing_line, line, lines) {
        if (line->instruction == NULL)
            continue;
        struct instruction instruction = {
            .elf_address = line->elf_address,
            .text = profile_keep(profile, line->instruction),
            .is_sampled = line->samples != NULL,
        };
        g_array_append_val(draft->instructions, instruction);
    }
    keep_the_relevant(draft->instructions);
    return draft->instructions->len == 0 ? g_strdup("objdump listed no instructions") : NULL;
}

static void add_place(struct draft *draft, const struct profile_place *place)
{
    if (place != NULL)
        g_ptr_array_add(draft->places, (void *)place);
}

static int compare_places(const void *left, const void *right, void *first_file)
{
    const struct profile_place *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->file->normalized == first_file, a->file->normalized == first_file)
               ?: COMPARE(a->file->normalized->index, b->file->normalized->index) ?: COMPARE(a->line, b->line);
}

/* The function's own file comes first. */
static void gather_places(struct draft *draft)
{
    add_place(draft, line_at(draft, draft->row->function->elf_address));
    ARRAY_FOR_EACH (struct instruction, instruction, draft->instructions) {
        instruction->place = line_at(draft, instruction->elf_address);
        add_place(draft, instruction->place);
    }
    for (unsigned i = 0; i < draft->row->details->len; i++)
        add_place(draft, line_of(draft, sampled_frame(draft, i)));

    if (draft->places->len > 0) {
        const struct profile_place *first = draft->places->pdata[0];
        g_ptr_array_sort_with_data(draft->places, compare_places, (void *)first->file->normalized);
    }
}

static source_text *read_source(struct draft *draft, const struct profile_place *last)
{
    g_autoptr(GError) error = NULL;
    source_text *source =
        draft->search != NULL ? source_text_read(draft->search, last, &error) : NULL;
    if (source == NULL && draft->excerpt.no_source == NULL)
        draft->excerpt.no_source = g_strdup(error != NULL ? error->message : LEFT_OUT);
    return source;
}

/* A minified script may be all on one line. */
static char *shortened(const char *line)
{
    if (g_utf8_strlen(line, -1) <= LINE_LENGTH_MAX)
        return g_strdup(line);
    g_autofree char *start = g_utf8_substring(line, 0, LINE_LENGTH_MAX);
    return g_strconcat(start, "...", NULL);
}

/* `places` are all in one file, in order. Without its text, only their own lines are listed. */
static void add_file(struct draft *draft, struct profile_place *const *places, unsigned count)
{
    const struct profile_source_file *file = places[0]->file->normalized;
    g_autoptr(source_text) source = read_source(draft, places[count - 1]);
    uint64_t context = source != NULL ? LINE_CONTEXT : 0;
    uint64_t length = source != NULL ? source->lines->len : 0;

    struct excerpt_file shown = {.path = file->path, .lines = ARRAY_NEW(struct excerpt_line)};
    for (uint64_t i = 0, number = 1; i < count; i++) {
        uint64_t wanted = places[i]->line, last = MAX(wanted, MIN(wanted + context, length));
        for (number = MAX(number, wanted - MIN(wanted, context)); number <= last; number++) {
            struct excerpt_line line = {
                .number = (uint32_t)number,
                .text = shortened(number <= length ? source->lines->pdata[number - 1] : ""),
            };
            g_array_append_val(shown.lines, line);
            uint32_t *index = idmap_slot(&draft->line_numbers, file->index, line.number);
            *index = (uint32_t)draft->line_numbers.used;
        }
    }
    g_array_append_val(draft->excerpt.files, shown);
}

static const char *explain_lack_of_lines(const profile_slice *slice,
                                         const struct profile_image *image)
{
    if (image->recorded.kind == IMAGE_JIT)
        return "the runtime that generated this code gave no lines for it";
    if (profile_image_is_source(image))
        return "its runtime gave no lines for it";
    if (profile_slice_hides_lines(slice, image))
        return "only one of the two builds has lines; build both with -g";
    if (profile_image_description(image) == NULL)
        return profile_image_absence(image);
    if (profile_image_debug_obstacle(image) != NULL)
        return profile_image_debug_obstacle(image);
    return "there is no debug information for it; build with -g, or install the debug symbols, "
           "and run opview again";
}

static void add_files(struct draft *draft)
{
    struct profile_place *const *places = (void *)draft->places->pdata;
    for (unsigned first = 0, next = 1; first < draft->places->len; next++) {
        if (next == draft->places->len ||
            places[next]->file->normalized != places[first]->file->normalized) {
            add_file(draft, places + first, next - first);
            first = next;
        }
    }

    if (draft->places->len == 0)
        draft->excerpt.no_source =
            g_strdup(explain_lack_of_lines(&draft->table->slice, draft->row->image));
}

/* Returns the index of `place` among the lines of all the files, or -1 if it is NULL. */
static int line_index(struct draft *draft, const struct profile_place *place)
{
    if (place == NULL)
        return -1;
    return (int)*idmap_slot(&draft->line_numbers, place->file->normalized->index, place->line) - 1;
}

static void add_instructions(struct draft *draft)
{
    ARRAY_FOR_EACH (const struct instruction, instruction, draft->instructions) {
        struct excerpt_instruction shown = {
            .elf_address = instruction->elf_address,
            .text = instruction->text,
            .line = line_index(draft, instruction->place),
            .follows_gap = instruction->follows_gap,
        };
        g_array_append_val(draft->excerpt.instructions, shown);
    }
}

static void add_addresses(struct draft *draft)
{
    for (unsigned i = 0; i < draft->row->details->len; i++) {
        const struct profile_frame *frame = sampled_frame(draft, i);
        uint64_t elf_address = profile_frame_address(frame);
        size_t before = ARRAY_COUNT_AT_MOST(draft->instructions, struct instruction, elf_address);
        struct excerpt_address address = {
            .frame = frame,
            .instruction = (int)before - 1,
            .line = line_index(draft, line_of(draft, frame)),
        };
        g_array_append_val(draft->excerpt.addresses, address);
    }
}

static struct excerpt make_excerpt(const profile_table *table, const struct row *row,
                                   const struct source_search *search)
{
    g_autoptr(GArray) instructions = ARRAY_NEW(struct instruction);
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    struct draft draft = {
        .table = table,
        .search = search,
        .row = row,
        .instructions = instructions,
        .places = places,
        .excerpt.function = row->function,
        .excerpt.files = ARRAY_NEW(struct excerpt_file),
        .excerpt.instructions = ARRAY_NEW(struct excerpt_instruction),
        .excerpt.addresses = ARRAY_NEW(struct excerpt_address),
    };
    draft.excerpt.no_assembly = disassemble(&draft);
    gather_places(&draft);
    add_files(&draft);
    add_instructions(&draft);
    add_addresses(&draft);
    idmap_clear(&draft.line_numbers);
    return draft.excerpt;
}

static void clear_excerpt(void *data)
{
    struct excerpt *excerpt = data;
    ARRAY_FOR_EACH (struct excerpt_file, file, excerpt->files) {
        ARRAY_FOR_EACH (struct excerpt_line, line, file->lines)
            g_free(line->text);
        g_array_unref(file->lines);
    }
    g_array_unref(excerpt->files);
    g_array_unref(excerpt->instructions);
    g_array_unref(excerpt->addresses);
    g_free(excerpt->no_source);
    g_free(excerpt->no_assembly);
}

static double largest_share(const profile_table *table, const struct row *row)
{
    double share = 0;
    for (unsigned i = 0; i < profile_table_width(table); i++)
        share = MAX(share, profile_table_percent(table, row, i, NULL));
    return share;
}

static int compare_shares(const void *left, const void *right, void *table)
{
    return COMPARE(largest_share(table, *(void *const *)right),
                   largest_share(table, *(void *const *)left));
}

GArray *excerpts_of_hottest(const profile_slice *slice, const struct source_search *search)
{
    struct table_request request = {
        .level = LEVEL_FUNCTION,
        .merging = MERGE_ALL_BUT_EVENTS,
        .details = true,
    };
    g_autoptr(profile_table) table = profile_table_new(slice, &request);
    g_autoptr(GPtrArray) rows = profile_table_filter(table, table->rows, NULL, HOT_PERCENT);
    g_ptr_array_sort_with_data(rows, compare_shares, table);

    /* A function whose code is not at hand is listed for the sake of the reason, and costs nothing,
     * so it does not take the place of one whose code is. */
    GArray *excerpts = ARRAY_NEW(struct excerpt);
    g_array_set_clear_func(excerpts, clear_excerpt);
    unsigned native_room = EXCERPTS_MAX, source_room = EXCERPTS_MAX;
    for (unsigned i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        bool is_source = profile_image_is_source(row->image);
        unsigned *room = is_source ? &source_room : &native_room;
        if (*room == 0 || !profile_function_has_extent(row->function) || row->details == NULL)
            continue;
        struct excerpt excerpt = make_excerpt(table, row, search);
        g_array_append_val(excerpts, excerpt);
        if (is_source || profile_disassembly_obstacle(row->image) == NULL)
            (*room)--;
    }
    return excerpts;
}
