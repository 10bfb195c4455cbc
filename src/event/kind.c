#include "event/kind.h"

#include "base/array.h"
#include "event/machine.h"

const struct event_code *event_kind_code_on(const struct event_kind *kind, int cpu)
{
    for (const struct event_code *code = kind->codes; code < kind->codes + kind->code_count;
         code++) {
        g_autoptr(GArray) cpus = code->cpus != NULL ? machine_parse_cpus(code->cpus, NULL) : NULL;
        if (cpus == NULL || machine_lists_cpu(cpus, cpu))
            return code;
    }
    return NULL;
}

static void clear_entry(void *data)
{
    struct event_entry *entry = data;
    g_free(entry->name);
    g_free(entry->description);
    g_clear_pointer(&entry->masks, g_array_unref);
}

GArray *event_entries_new(void)
{
    GArray *entries = ARRAY_NEW(struct event_entry);
    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

void event_entries_add(GArray *entries, const char *name, const char *description, uint64_t code,
                       unsigned traits)
{
    struct event_entry entry = {
        .name = g_strdup(name),
        .description = g_strdup(description),
        .code = code,
        .traits = traits,
        .masks = NULL,
    };
    g_array_append_val(entries, entry);
}
