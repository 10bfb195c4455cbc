#include "export/callgrind.h"

#include "base/text.h"
#include "export/terms.h"
#include "profile/places.h"

#include <inttypes.h>

/* The samples of one event at an address, or in the calls from there to one function. */
struct cost {
    struct profile_frame *frame;     /* NULL for the missing callers of cut stacks */
    struct profile_function *callee; /* or NULL */
    unsigned event;                  /* its place among those written */
    struct profile_amount amount;
};

/* Each is numbered apart from the others. */
enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION, NAME_KINDS };

struct writer {
    FILE *out;
    struct profile *profile;
    bool has_inlined_lines;
    GPtrArray *events;
    GArray *costs;
    idmap cost_numbers;
    idmap last_tallies; /* caller and callee -> 1 + the index of the last tally that counted */
    idmap names[NAME_KINDS];
};

static uint32_t number_of(const struct profile_function *function)
{
    return function != NULL ? function->index + 1 : 0;
}

static struct profile_function *function_of(const struct profile_frame *frame)
{
    return frame != NULL ? frame->function : NULL;
}

static void add_cost(struct writer *writer, struct cost cost)
{
    uint32_t frame =
        cost.frame != NULL ? (uint32_t)(cost.frame - profile_frame_at(writer->profile, 0)) + 1 : 0;
    uint32_t *number =
        idmap_slot(&writer->cost_numbers, idmap_pair(frame, number_of(cost.callee)), cost.event);
    if (*number == 0)
        *number = g_array_append_val(writer->costs, cost)->len;
    else
        profile_amount_add(&g_array_index(writer->costs, struct cost, *number - 1).amount,
                           cost.amount);
}

/* Under recursion, a stack can hold the same call many times. It counts once. */
static void add_call(struct writer *writer, struct cost cost, uint32_t tally_number)
{
    uint32_t *last = idmap_slot(&writer->last_tallies, number_of(function_of(cost.frame)),
                                number_of(cost.callee));
    if (*last != tally_number)
        add_cost(writer, cost);
    *last = tally_number;
}

static void add_tally(struct writer *writer, uint32_t index)
{
    const struct profile *profile = writer->profile;
    const struct profile_tally *tally =
        &g_array_index(profile->tallies, struct profile_tally, index);
    struct cost cost = {.amount = tally->amount};
    if (cost.amount.samples == 0 ||
        !g_ptr_array_find(writer->events, profile_context(profile, tally)->event, &cost.event))
        return;

    STACK_FOR_EACH (stack, profile, tally->stack) {
        cost.frame = profile_stack_frame(profile, stack);
        if (cost.callee == NULL)
            add_cost(writer, cost);
        else
            add_call(writer, cost, index + 1);
        cost.callee = cost.frame->function;
    }
    cost.frame = NULL;
    if (session_stack_is_cut(profile_stack_root(profile, tally->stack)))
        add_cost(writer, cost);
}

static int compare_costs(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    return COMPARE(number_of(function_of(a->frame)), number_of(function_of(b->frame)))
               ?: COMPARE(a->frame ? a->frame->file_offset : 0,
                          b->frame ? b->frame->file_offset : 0);
}

/* A name is always given a number, or one that starts with "(1" would be taken for a number. */
static void write_name(struct writer *writer, const char *key, enum name_kind kind,
                       const char *name)
{
    name = *name != '\0' ? name : "???";
    idmap *names = &writer->names[kind];
    uint32_t *number = idmap_slot(names, GPOINTER_TO_SIZE(profile_keep(writer->profile, name)), 0);
    g_autofree char *definition = *number == 0 ? text_printable(name) : NULL;
    *number = *number ?: (uint32_t)names->used;
    fprintf(writer->out, "%s=(%u)%s%s\n", key, *number, definition ? " " : "", definition ?: "");
}

static const char *path_of(const struct profile_place *place)
{
    return place->file != NULL ? place->file->tidy->path : "";
}

static const char *home_of(struct profile_function *function)
{
    return function != NULL ? path_of(profile_place_outermost(profile_function_place(function)))
                            : "";
}

static void write_function(struct writer *writer, struct profile_function *function)
{
    fputc('\n', writer->out);
    write_name(writer, "ob", NAME_OBJECT, function != NULL ? function->image->recorded.path : "");
    write_name(writer, "fl", NAME_FILE, home_of(function));
    write_name(writer, "fn", NAME_FUNCTION,
               function != NULL ? profile_function_name(function) : TERM_TRUNCATED);
}

/* callgrind_annotate shortens the file in force, but not one that a call names, and would then take
 * the callee for another function. So the file is named only if it differs. */
static void write_call(struct writer *writer, const struct cost *cost, const char *path)
{
    struct profile_function *callee = cost->callee;
    write_name(writer, "cob", NAME_OBJECT, callee->image->recorded.path);
    if (!g_str_equal(home_of(callee), path))
        write_name(writer, "cfl", NAME_FILE, home_of(callee));
    write_name(writer, "cfn", NAME_FUNCTION, profile_function_name(callee));
    fprintf(writer->out, "calls=%" PRIu64 " 0x%" PRIx64 " %u\n", cost->amount.samples,
            callee->elf_address, profile_place_outermost(profile_function_place(callee))->line);
}

/* Returns the file that is then in force. */
static const char *write_cost(struct writer *writer, const struct cost *cost, const char *path)
{
    const struct profile_place *place =
        cost->frame != NULL ? profile_frame_place(cost->frame) : &(struct profile_place){0};
    place = writer->has_inlined_lines ? place : profile_place_outermost(place);
    if (place->file != NULL && path_of(place) != path)
        write_name(writer, "fi", NAME_FILE, path = path_of(place));

    if (cost->callee != NULL)
        write_call(writer, cost, path);
    fprintf(writer->out, "0x%" PRIx64 " %u", cost->frame ? profile_frame_address(cost->frame) : 0,
            place->line);
    for (unsigned i = 0; i < cost->event; i++)
        fputs(" 0 0", writer->out);
    fprintf(writer->out, " %" PRIu64 " %" PRIu64 "\n", cost->amount.samples, cost->amount.weight);
    return path;
}

static void write_columns(const struct writer *writer)
{
    g_autoptr(GString) names = g_string_new("events:"), totals = g_string_new("summary:");
    g_autofree struct profile_amount *sums = profile_sum_by_event(writer->profile);

    for (unsigned i = 0; i < writer->events->len; i++) {
        const struct profile_event *event = writer->events->pdata[i];
        g_autofree char *name = text_printable(event->recorded.name);
        g_autofree char *suffix = i > 0 ? g_strdup_printf("%u", i + 1) : g_strdup("");
        const char *unit = profile_event_is_time(event) ? "Nanoseconds" : "Events";

        fprintf(writer->out, "event: Samples%s : %s, samples\n", suffix, name);
        fprintf(writer->out, "event: %s%s : %s\n", unit, suffix, name);
        fprintf(writer->out, "desc: Samples%s and %s%s: %s\n", suffix, unit, suffix, name);
        g_string_append_printf(names, " Samples%s %s%s", suffix, unit, suffix);
        g_string_append_printf(totals, " %" PRIu64 " %" PRIu64, sums[event->index].samples,
                               sums[event->index].weight);
    }
    fprintf(writer->out, "positions: instr line\n%s\n%s\n", names->str, totals->str);
}

static void write_header(const struct writer *writer)
{
    g_autofree char *target = profile_describe_target(writer->profile);
    g_autofree char *command = text_printable(target);
    fprintf(writer->out,
            "# callgrind format\nversion: 1\ncreator: Opsis " OPSIS_VERSION "\ncmd: %s\n"
            "desc: Calls: sampling cannot count calls, so each count is a number of samples\n",
            command);
    write_columns(writer);
}

void export_callgrind(FILE *out, struct profile *profile, bool has_inlined_lines)
{
    g_autoptr(GPtrArray) events = profile_sampled_events(profile);
    g_autoptr(GArray) costs = ARRAY_NEW(struct cost);
    struct writer writer = {
        .out = out,
        .profile = profile,
        .has_inlined_lines = has_inlined_lines,
        .events = events,
        .costs = costs,
    };
    for (uint32_t i = 0; i < profile->tallies->len; i++)
        add_tally(&writer, i);
    g_array_sort(costs, compare_costs);

    write_header(&writer);
    const char *path = NULL;
    ARRAY_FOR_EACH (struct cost, cost, costs) {
        if (path == NULL || function_of(cost->frame) != function_of(cost[-1].frame)) {
            write_function(&writer, function_of(cost->frame));
            path = home_of(function_of(cost->frame));
        }
        path = write_cost(&writer, cost, path);
    }

    idmap_clear(&writer.cost_numbers);
    idmap_clear(&writer.last_tallies);
    for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
        idmap_clear(&writer.names[kind]);
}
