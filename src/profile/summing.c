/* Fills a table: decides which rows each tally counts for. */
#include "profile/line_charge.h"
#include "profile/line_reading.h"
#include "profile/path_filter.h"
#include "profile/stack_paths.h"
#include "profile/table.h"

/* The row of a frame's function, as last looked up. Every frame of every stack asks for one. */
struct recent_row {
    const void *owner; /* the group, or else the application */
    struct row *row;
};

struct summation {
    profile_table *table;
    const struct profile *profile;
    idmap lines;           /* image, file and line -> item */
    idmap holders;         /* such an item, and the name of a function -> item */
    GArray *place_weights; /* of uint64_t, by the index of the place */
    idmap calls;           /* the two functions that a language's line calls -> a number */
    idmap details;         /* row and address or place -> 1 + index in the row's details */

    stack_paths paths;
    struct recent_row *recent_rows; /* by frame */

    /* Of the tally at hand: */
    const struct profile_tally *tally;
    uint32_t tally_number, column, recording;
    enum session_state state;
    const struct profile_image *application;
    const struct group *group;
    struct line_charge charge; /* at any level but LEVEL_LINE, it is to its own stack */
};

/* OProfile wants mangled names. The name as shown is accepted too. */
static bool lists_function(GStrv names, const struct profile_function *function)
{
    const char *const *list = (const char *const *)names;
    return g_strv_contains(list, function->mangled) ||
           g_strv_contains(list, profile_function_name(function));
}

static bool *choose_functions(const struct profile *profile, const struct table_request *request)
{
    GStrv included = request->include_symbols, excluded = request->exclude_symbols;
    bool *is_dropped = g_new(bool, profile->functions->len);

    for (unsigned i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile->functions->pdata[i];
        is_dropped[i] = (request->level >= LEVEL_FUNCTION && profile_function_is_gap(function)) ||
                        (included != NULL && !lists_function(included, function)) ||
                        (excluded != NULL && lists_function(excluded, function));
    }
    return is_dropped;
}

static const struct profile_image *image_in(const profile_table *table,
                                            const struct profile_image *image)
{
    return table->sums_builds ? image->namesake : image;
}

/* Returns the weights of each recording that a comparison of runs needs; or NULL. */
static uint64_t *new_weights_by_recording(const profile_table *table, unsigned count)
{
    unsigned recordings = table->profile->recordings->len;
    return table->request.keeps_runs && recordings > 1
               ? g_new0(uint64_t, (size_t)count * recordings)
               : NULL;
}

/* Finds the row for `item`, or adds one like `pattern`. */
static struct row *find_row(profile_table *table, const struct row *pattern, uint32_t item)
{
    const struct table_request *request = &table->request;
    if (table->is_dropped[pattern->function->index])
        return NULL;

    /* A group stands in for the application. */
    bool is_merged = (request->merging & MERGE_APPLICATIONS) != 0;
    const struct profile_image *application = image_in(table, pattern->application);
    uint32_t owner = is_merged ? 0 : application->index;
    uint32_t *number =
        idmap_slot(&table->row_numbers, pattern->group ? pattern->group->index : owner, item);
    if (*number == 0) {
        struct row *row = memcpy(profile_table_new_row(table), pattern, sizeof *row);
        row->image =
            request->level == LEVEL_GROUP ? application : image_in(table, row->function->image);
        row->application = is_merged ? row->image : application;
        row->function = request->level >= LEVEL_FUNCTION ? row->function : NULL;
        row->by_recording = new_weights_by_recording(table, profile_table_cell_count(table));
        g_ptr_array_add(table->rows, row);
        *number = table->rows->len;
    }
    return table->rows->pdata[*number - 1];
}

struct row *profile_table_function_row(profile_table *table,
                                       const struct profile_image *application,
                                       const struct profile_frame *frame)
{
    return find_row(table, &(struct row){.application = application, .function = frame->function},
                    profile_table_item(table, frame->function));
}

static struct row *row_for(struct summation *summation, const struct profile_function *function,
                           const struct profile_place *place, uint32_t item)
{
    struct row pattern = {
        .application = summation->application,
        .group = summation->group,
        .function = function,
        .place = place,
        .stack = summation->tally->stack,
    };
    return find_row(summation->table, &pattern, item);
}

/* Code without a line is summed by function. */
static struct row *line_row(struct summation *summation, const struct profile_place *place)
{
    const struct profile_function *function = place->function;
    bool has_line =
        place->file != NULL && (place->line != 0 || !profile_image_is_source(function->image));
    uint32_t file = has_line ? place->file->normalized->index + 1 : 0;
    uint32_t *item = idmap_slot(
        &summation->lines, idmap_pair(image_in(summation->table, function->image)->index, file),
        file != 0 ? place->line : profile_table_item(summation->table, function));
    *item = *item ?: (uint32_t)summation->lines.used;
    if (summation->table->request.splits_lines) {
        item = idmap_slot(
            &summation->holders,
            GPOINTER_TO_SIZE(place->inlined
                                 ?: profile_table_namesake(summation->table, function)->mangled),
            *item);
        *item = *item ?: (uint32_t)summation->holders.used;
    }
    return row_for(summation, function, place, *item);
}

static const struct profile_place *charged_place(struct summation *summation)
{
    const profile_table *table = summation->table;
    if (!table->request.innermost)
        summation->charge =
            profile_charge_line(&table->slice, summation->tally->stack, summation->state);
    return profile_table_place(table, summation->charge.line);
}

/* A line can be part of several functions, and its row goes by the one where it costs the most. */
static struct row *charged_row(struct summation *summation)
{
    const struct profile_place *place = charged_place(summation);
    struct row *row = line_row(summation, place);
    if (row == NULL)
        return NULL;

    GArray *all =
        g_array_set_size(summation->place_weights, profile_place_count(summation->profile));
    uint64_t *weights = (void *)all->data;
    weights[place->index] += summation->tally->amount.weight;
    if (weights[place->index] > weights[row->place->index]) {
        row->place = place;
        row->function = place->function;
    }
    return row;
}

static struct row *own_row(struct summation *summation)
{
    uint32_t stack = summation->tally->stack;
    const struct profile_function *function =
        profile_stack_frame(summation->profile, stack)->function;

    switch (summation->table->request.level) {
    case LEVEL_IMAGE:
        return row_for(summation, function, NULL,
                       image_in(summation->table, function->image)->index);
    case LEVEL_GROUP:
        return row_for(summation, function, NULL, 0);
    case LEVEL_FUNCTION:
        return row_for(summation, function, NULL, profile_table_item(summation->table, function));
    case LEVEL_LINE:
        return charged_row(summation);
    default:
        return row_for(summation, function, profile_table_place(summation->table, stack),
                       stack_paths_number(&summation->paths, stack));
    }
}

static void add_to_cell(const struct summation *summation, struct row *row, unsigned index,
                        bool is_inclusive)
{
    const profile_table *table = summation->table;
    struct cell *cell = &row->cells[index];
    profile_amount_add(is_inclusive ? &cell->inclusive : &cell->self, summation->tally->amount);
    if (row->by_recording != NULL && is_inclusive == table->request.inclusive)
        profile_table_by_recording(table, row, index)[summation->recording] +=
            summation->tally->amount.weight;
}

static void add_amount(const struct summation *summation, struct row *row, bool is_inclusive)
{
    const profile_table *table = summation->table;
    add_to_cell(summation, row, summation->column, is_inclusive);
    if (table->state_count != 0)
        add_to_cell(summation, row,
                    profile_table_state_column(table, summation->column, summation->state),
                    is_inclusive);
}

static const struct profile_function *function_at(const struct summation *summation, uint32_t stack)
{
    return stack != 0 ? profile_stack_frame(summation->profile, stack)->function : NULL;
}

/* Returns an odd number that tells apart the calls of a line. */
static uint32_t call_key(struct summation *summation, const struct row *detail)
{
    uint32_t library_call = detail->library_call != NULL ? detail->library_call->index + 1 : 0;
    uint32_t *number = idmap_slot(&summation->calls, detail->function->index, library_call);
    *number = *number ?: (uint32_t)summation->calls.used;
    return *number * 2 + 1;
}

static void add_detail(struct summation *summation, struct row *row)
{
    uint32_t stack = summation->charge.call ?: summation->tally->stack;
    const struct profile_frame *frame = profile_stack_frame(summation->profile, stack);
    struct row pattern = {
        .application = summation->application,
        .image = frame->image,
        .function = frame->function,
        .frame = frame,
        .stack = stack,
        .native_call = function_at(summation, summation->charge.blame.native_call),
        .library_call = function_at(summation, summation->charge.blame.library_call),
    };
    uint32_t key;
    switch (summation->table->request.level) {
    case LEVEL_GROUP:
        key = summation->application->index;
        break;
    case LEVEL_FUNCTION:
        /* A line of a source is one detail, however it was run. */
        key = profile_image_is_source(frame->image) ? profile_frame_place(frame)->index
                                                    : profile_frame_index(frame);
        break;
    case LEVEL_LINE:
        key = summation->charge.call != 0
                  ? call_key(summation, &pattern)
                  : profile_slice_place(&summation->table->slice, frame)->index * 2;
        break;
    default:
        pattern.place = profile_table_place(summation->table, summation->tally->stack);
        key = pattern.place->index;
    }

    row->details = row->details ?: g_ptr_array_new_with_free_func(row_free);
    uint32_t *number = idmap_slot(&summation->details, GPOINTER_TO_SIZE(row), key);
    if (*number == 0) {
        g_ptr_array_add(row->details,
                        memcpy(profile_table_new_row(summation->table), &pattern, sizeof pattern));
        *number = row->details->len;
    }
    add_amount(summation, row->details->pdata[*number - 1], false);
    add_amount(summation, row->details->pdata[*number - 1], true);
}

static void count_inclusively(const struct summation *summation, struct row *row)
{
    if (row != NULL && row->last_tally != summation->tally_number) {
        row->last_tally = summation->tally_number;
        add_amount(summation, row, true);
    }
}

/* Counts the lines that are at least as near to the user as the one that was charged. */
static void count_language_sites(struct summation *summation, uint32_t stack)
{
    for (const struct profile_place *at = profile_table_place(summation->table, stack); at;
         at = at->caller) {
        enum code_owner owner = profile_place_owner(at);
        if (owner != OWNER_NOBODY && owner <= summation->charge.blame.owner)
            count_inclusively(summation, line_row(summation, at));
    }
}

/* An inlined call is a call site too. Those in system headers are passed over, and so are those in
 * libraries if there is one of the user's to show. */
static void count_call_sites(struct summation *summation, uint32_t stack)
{
    if (summation->charge.is_own &&
        profile_frame_is_library(&summation->table->slice,
                                 profile_stack_frame(summation->profile, stack)))
        return;
    for (const struct profile_place *at = profile_table_place(summation->table, stack); at;
         at = at->caller) {
        if (summation->table->request.innermost || at->file == NULL || !at->file->is_system)
            count_inclusively(summation, line_row(summation, at));
    }
}

static struct row *function_row(struct summation *summation, uint32_t stack)
{
    uint32_t frame = prefix_tree_node(&summation->profile->stacks, stack).label;
    struct recent_row *recent = &summation->recent_rows[frame];
    const void *owner = (const void *)summation->group ?: summation->application;
    if (recent->owner != owner) {
        const struct profile_function *function =
            profile_frame_at(summation->profile, frame)->function;
        *recent = (struct recent_row){
            .owner = owner,
            .row =
                row_for(summation, function, NULL, profile_table_item(summation->table, function)),
        };
    }
    return recent->row;
}

static void add_tally(struct summation *summation)
{
    profile_table *table = summation->table;
    const struct table_request *request = &table->request;
    struct profile_amount amount = summation->tally->amount;

    /* Such a tally only says that the event's total is 0. */
    if (amount.samples == 0 &&
        profile_event_is_heap(column_at(&table->columns, summation->column)->event))
        return;

    struct row *row = own_row(summation);
    if (row != NULL) {
        add_amount(summation, row, false);
        if (request->details)
            add_detail(summation, row);
    }

    /* An inclusive share is of all samples, whichever symbols are listed. */
    if (row != NULL || request->inclusive) {
        struct column *column = column_at(&table->columns, summation->column);
        profile_amount_add(&column->total, amount);
        profile_amount_add(&column->by_state[summation->state], amount);
        if (column->by_recording != NULL)
            column->by_recording[summation->recording] += amount.weight;
    }
    if (!request->inclusive)
        return;

    count_inclusively(summation, row);
    STACK_FOR_EACH (stack, summation->profile, summation->tally->stack) {
        if (summation->charge.blame.line != 0)
            count_language_sites(summation, stack);
        else if (request->level == LEVEL_LINE)
            count_call_sites(summation, stack);
        else
            count_inclusively(summation, function_row(summation, stack));
    }
}

static int compare_details(const void *left, const void *right, void *data)
{
    const profile_table *table = data;
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    if (table->request.level == LEVEL_FUNCTION && profile_image_is_source(a->image))
        return COMPARE(row_place(a)->line, row_place(b)->line);
    if (table->request.level == LEVEL_FUNCTION)
        return COMPARE(a->frame->file_offset, b->frame->file_offset);

    int result = 0;
    for (unsigned i = 0; i < profile_table_width(table) && result == 0; i++)
        result = COMPARE(b->cells[i].self.weight, a->cells[i].self.weight);
    return result;
}

/* A group and a stack are each shown with the largest of their parts. */
static void sort_details(profile_table *table, struct row *row)
{
    g_ptr_array_sort_with_data(row->details, compare_details, table);
    const struct row *largest = row->details->pdata[0];
    if (table->request.level == LEVEL_GROUP)
        row->application = row->image = largest->application;
    else if (table->request.level == LEVEL_STACK)
        row->place = largest->place;
}

profile_table *profile_table_new(const profile_slice *slice, const struct table_request *request)
{
    const struct profile *profile = slice->profile;
    profile_table *table = g_new(profile_table, 1);
    *table = (profile_table){
        .profile = profile,
        .slice = profile_slice_copy(slice),
        .request = *request,
        .columns = column_set_make(slice, request->merging),
        .rows = g_ptr_array_new_with_free_func(row_free),
        .is_dropped = choose_functions(profile, request),
    };
    table->state_count = profile_has_states(profile) ? SESSION_STATES : 0;
    table->sums_builds = !request->details;
    table->request.details |= request->level == LEVEL_GROUP || request->level >= LEVEL_LINE;
    ARRAY_FOR_EACH (struct column, column, table->columns.all) {
        column->by_recording = new_weights_by_recording(table, 1);
        if (profile_selects_paths(profile))
            column->whole = profile_total_before_paths(profile, column->event);
    }
    if (request->by != BY_NOTHING)
        table->groups = group_set_make(slice, request->by);

    if (request->level >= LEVEL_LINE)
        profile_read_lines_ahead(slice, request->inclusive || request->level == LEVEL_STACK);

    g_autofree struct recent_row *recent_rows = g_new0(struct recent_row, profile->frames->len);
    g_autoptr(GArray) place_weights = ARRAY_NEW(uint64_t);
    struct summation summation = {
        .table = table,
        .profile = profile,
        .place_weights = place_weights,
        .paths = stack_paths_make(table),
        .recent_rows = recent_rows,
    };
    SLICE_FOR_EACH (tally, slice) {
        summation.tally = tally;
        summation.tally_number++;
        summation.charge = (struct line_charge){.line = tally->stack};
        summation.state = profile_context(profile, tally)->state;
        summation.recording =
            profile_context_recording(profile, profile_context(profile, tally))->index;
        summation.column = table->columns.of_context[tally->context];
        summation.application = profile_application(profile, tally);
        summation.group =
            table->groups.of_context != NULL ? table->groups.of_context[tally->context] : NULL;
        add_tally(&summation);
    }
    idmap_clear(&summation.lines);
    idmap_clear(&summation.holders);
    idmap_clear(&summation.calls);
    idmap_clear(&summation.details);
    stack_paths_clear(&summation.paths);

    for (unsigned i = 0; i < table->rows->len; i++) {
        if (((struct row *)table->rows->pdata[i])->details != NULL)
            sort_details(table, table->rows->pdata[i]);
    }
    return table;
}
