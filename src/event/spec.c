#include "event/spec.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

enum { NAME, COUNT, UNIT_MASK, KERNEL, USER, FIELDS };

/* The kernel silently raises a shorter timer period to this. */
enum { CLOCK_PERIOD_MIN_NS = 10000 };

/* Leaves `*value` alone if the field is empty or absent. */
static bool parse_field(char **fields, unsigned index, uint64_t min, uint64_t max, uint64_t *value)
{
    return index >= g_strv_length(fields) || fields[index][0] == '\0' ||
           text_to_number(fields[index], min, max, value);
}

bool event_spec_parse(const char *text, struct event_spec *spec, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(text, ":", FIELDS);
    const char *name = fields[NAME] ?: "";
    const struct event_kind *kind = event_catalogue_find(name);
    if (kind == NULL)
        return fail(error, ERROR_USAGE,
                    "Cannot find event %s; operf(1) lists the names, such as %s", name,
                    event_catalogue_examples());

    uint64_t period = 0, unit_mask = 0, kernel = 1, user = 1;
    if (!parse_field(fields, COUNT, 1, INT64_MAX, &period))
        return fail(error, ERROR_USAGE,
                    "Invalid count for event %s: '%s' is not a positive number; the form is "
                    "name:count:unitmask:kernel:user",
                    name, fields[COUNT]);
    if ((kind->traits & TRAIT_CLOCK) != 0 && period != 0 && period < CLOCK_PERIOD_MIN_NS)
        return fail(error, ERROR_USAGE,
                    "Count %s for event %s is below the minimum %d; it is in nanoseconds",
                    fields[COUNT], name, CLOCK_PERIOD_MIN_NS);
    if (!parse_field(fields, UNIT_MASK, 0, 0, &unit_mask))
        return fail(error, ERROR_USAGE, "Invalid unit mask %s for event %s; it has none, so use 0",
                    fields[UNIT_MASK], name);
    if (!parse_field(fields, KERNEL, 0, 1, &kernel) || !parse_field(fields, USER, 0, 1, &user) ||
        (kernel == 0 && user == 0))
        return fail(error, ERROR_USAGE,
                    "Invalid modes for event %s: the last two fields (kernel, user) are each 0 or "
                    "1, and not both 0",
                    name);

    *spec = (struct event_spec){kind, period, .kernel = kernel, .user = user};
    return true;
}

void event_spec_add(GArray *specs, const struct event_spec *spec)
{
    ARRAY_FOR_EACH (struct event_spec, other, specs) {
        if (other->kind == spec->kind && other->period == spec->period &&
            other->kernel == spec->kernel && other->user == spec->user)
            return;
    }
    g_array_append_vals(specs, spec, 1);
}

GArray *event_spec_parse_lists(const char *const *lists, size_t count, GError **error)
{
    g_autoptr(GArray) specs = ARRAY_NEW(struct event_spec);

    for (size_t i = 0; i < count; i++) {
        g_auto(GStrv) texts = text_split_list(lists[i]);
        if (texts[0] == NULL) {
            fail(error, ERROR_USAGE, "--events needs a name, such as %s",
                 event_catalogue_examples());
            return NULL;
        }
        for (char **text = texts; *text != NULL; text++) {
            struct event_spec spec = {0};
            if (!event_spec_parse(*text, &spec, error))
                return NULL;
            event_spec_add(specs, &spec);
        }
    }

    if (specs->len > EVENTS_MAX) {
        fail(error, ERROR_USAGE, "%u events are too many; give at most %d", specs->len, EVENTS_MAX);
        return NULL;
    }
    return g_steal_pointer(&specs);
}
