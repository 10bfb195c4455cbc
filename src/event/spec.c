#include "event/spec.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "event/vendor.h"

enum { COUNT, UNIT_MASK, KERNEL, USER, FIELDS };

/* Takes the next field off `*rest`. Returns NULL for one that is empty or absent. */
static const char *next_field(char **rest)
{
    const char *field = strsep(rest, ":");
    return field != NULL && *field != '\0' ? field : NULL;
}

/* Takes perf's modifiers off the end of `text`. Precision is always asked for, so p says nothing.
 */
static void take_modifiers(char *text, struct event_spec *spec)
{
    char *start = text + strlen(text);
    while (start > text && strchr("ukp", start[-1]) != NULL)
        start--;
    if (start == text || *start == '\0' || strchr(":/", start[-1]) == NULL)
        return;

    spec->has_modes = strpbrk(start, "uk") != NULL;
    spec->kernel = !spec->has_modes || strchr(start, 'k') != NULL;
    spec->user = !spec->has_modes || strchr(start, 'u') != NULL;
    start[start[-1] == ':' ? -1 : 0] = '\0';
}

static bool fail_for_name(event_catalogue *catalogue, const char *name, GError **error)
{
    g_autofree char *near = event_catalogue_suggest(catalogue, name);
    const char *note =
        vendor_has_tables()
            ? ""
            : ". This Opsis was built without libpfm4, so lacks the CPU makers' names";
    if (near != NULL)
        return fail(error, ERROR_NOT_FOUND,
                    "Cannot find event %s; the nearest are %s (ophelp lists all)%s", name, near,
                    note);
    return fail(error, ERROR_NOT_FOUND,
                "Cannot find event %s; ophelp lists the events of this machine%s", name, note);
}

/* A:B is a tracepoint unless A is an event, or B a number. */
static bool is_tracepoint(event_catalogue *catalogue, const char *name, const char *rest)
{
    g_autoptr(GError) error = NULL;
    return rest != NULL && (g_ascii_isalpha(*rest) || *rest == '_') &&
           !event_catalogue_find(catalogue, name, NULL, &(struct event_kind){0}, &error) &&
           error_is(error, ERROR_NOT_FOUND);
}

static bool find_kind(event_catalogue *catalogue, const char *name, bool as_tracepoint,
                      struct event_spec *spec, GError **error)
{
    uint64_t number;
    bool is_default =
        spec->mask == NULL || (text_to_number(spec->mask, 0, UINT64_MAX, &number) && number == 0);
    if (as_tracepoint && !is_default)
        return fail(error, ERROR_USAGE, "Invalid unit mask %s for event %s; it has none, so use 0",
                    spec->mask, name);

    g_autoptr(GError) failure = NULL;
    if (as_tracepoint ? event_catalogue_find_tracepoint(catalogue, name, &spec->kind, &failure)
                      : event_catalogue_find(catalogue, name, is_default ? NULL : spec->mask,
                                             &spec->kind, &failure))
        return true;
    if (error_is(failure, ERROR_NOT_FOUND))
        return fail_for_name(catalogue, name, error);
    if (!as_tracepoint)
        return fail(error, ERROR_USAGE, "%s", failure->message);

    g_autofree char *obstacle =
        g_strdup_printf("%s is no event here, unless a tracepoint, and %s", name, failure->message);
    spec->obstacle = g_intern_string(obstacle);
    return true;
}

static bool parse_count(const char *count, struct event_spec *spec, GError **error)
{
    const char *name = spec->kind.name;
    if (count != NULL && !text_to_number(count, 1, INT64_MAX, &spec->period))
        return fail(error, ERROR_USAGE,
                    "Invalid count for event %s: '%s' is not a positive number; the form is "
                    "name:count:unitmask:kernel:user",
                    name, count);
    if ((spec->kind.traits & TRAIT_CLOCK) != 0 && count != NULL &&
        spec->period < EVENT_CLOCK_PERIOD_MIN_NS)
        return fail(error, ERROR_USAGE,
                    "Count %s for event %s is below the minimum %d; it is in nanoseconds", count,
                    name, EVENT_CLOCK_PERIOD_MIN_NS);
    return true;
}

static bool parse_mode(const char *field, struct event_spec *spec, bool *mode)
{
    spec->has_modes |= field != NULL;
    *mode = field != NULL ? g_str_equal(field, "1") : *mode;
    return field == NULL || *mode || g_str_equal(field, "0");
}

bool event_spec_parse(event_catalogue *catalogue, const char *text, enum event_syntax syntax,
                      struct event_spec *spec, GError **error)
{
    *spec = (struct event_spec){.kernel = true, .user = true, .text = g_intern_string(text)};
    g_autofree char *copy = g_strdup(text);
    take_modifiers(copy, spec);

    char *rest = copy;
    const char *first = strsep(&rest, ":");
    bool as_tracepoint = is_tracepoint(catalogue, first, rest);
    g_autofree char *name = g_strjoin(":", first, as_tracepoint ? next_field(&rest) : NULL, NULL);

    const char *fields[FIELDS] = {0};
    for (size_t i = syntax == SYNTAX_SAMPLING ? COUNT : UNIT_MASK; i < FIELDS; i++)
        fields[i] = next_field(&rest);
    spec->mask = g_intern_string(fields[UNIT_MASK]);
    if (!find_kind(catalogue, name, as_tracepoint, spec, error) ||
        !parse_count(fields[COUNT], spec, error))
        return false;

    if (!parse_mode(fields[KERNEL], spec, &spec->kernel) ||
        !parse_mode(fields[USER], spec, &spec->user) || rest != NULL ||
        !(spec->kernel || spec->user))
        return fail(error, ERROR_USAGE,
                    "Invalid modes for event %s: the last two fields (kernel, user) are each 0 or "
                    "1, and not both 0",
                    name);
    return true;
}

struct event_spec event_spec_of(event_catalogue *catalogue, const char *name)
{
    struct event_spec spec;
    event_spec_parse(catalogue, name, SYNTAX_COUNTING, &spec, NULL);
    return spec;
}

bool event_spec_add(GArray *specs, const struct event_spec *spec)
{
    ARRAY_FOR_EACH (struct event_spec, other, specs) {
        if (other->kind.name == spec->kind.name && other->period == spec->period &&
            other->kernel == spec->kernel && other->user == spec->user &&
            other->kind.unit_mask == spec->kind.unit_mask &&
            memcmp(other->kind.codes[0].config, spec->kind.codes[0].config,
                   sizeof spec->kind.codes[0].config) == 0)
            return false;
    }
    g_array_append_vals(specs, spec, 1);
    return true;
}

/* A comma between the slashes of PMU/TERMS/ is part of the event. */
static size_t length_of_item(const char *list)
{
    size_t length = 0;
    for (bool is_in_terms = false; list[length] != '\0' && (is_in_terms || list[length] != ',');
         length++)
        is_in_terms ^= list[length] == '/';
    return length;
}

GArray *event_spec_parse_lists(event_catalogue *catalogue, const GPtrArray *lists,
                               enum event_syntax syntax, GError **error)
{
    g_autoptr(GArray) specs = ARRAY_NEW(struct event_spec);

    for (unsigned i = 0; i < lists->len; i++) {
        for (const char *list = lists->pdata[i]; list != NULL;) {
            g_autofree char *text = g_strndup(list, length_of_item(list));
            list = list[strlen(text)] == ',' ? list + strlen(text) + 1 : NULL;
            struct event_spec spec;
            if (!event_spec_parse(catalogue, text, syntax, &spec, error)) {
                g_autofree char *context =
                    g_strconcat("Error retrieving info for event ", text, NULL);
                fail_with_remedy(error, context);
                return NULL;
            }
            event_spec_add(specs, &spec);
        }
    }

    if (specs->len > EVENTS_MAX) {
        fail(error, ERROR_USAGE, "%u events are too many; give at most %d", specs->len, EVENTS_MAX);
        return NULL;
    }
    return g_steal_pointer(&specs);
}
