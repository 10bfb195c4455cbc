#include "daemon/series.h"

#include "base/array.h"
#include "base/text.h"

enum { VALUE_LENGTH_MAX = 200, CONTAINER_ID_LENGTH = 64, SHORT_ID_LENGTH = 12 };

/* Values have no escapes, and a service allows only these. */
static void append_value(GString *name, const char *value)
{
    g_autofree char *safe = g_strndup(value[0] != '\0' ? value : "unknown", VALUE_LENGTH_MAX);
    g_string_append(name, g_strcanon(safe, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-", '_'));
}

/* Docker, containerd, CRI-O and Podman all use ID or RUNTIME-ID.scope. */
static char *container_named(const char *parent, const char *cgroup)
{
    const char *id = strrchr(cgroup, '-') != NULL ? strrchr(cgroup, '-') + 1 : cgroup;
    if (strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH)
        return g_strndup(id, SHORT_ID_LENGTH);
    if (g_str_has_prefix(cgroup, "lxc.payload."))
        return g_strdup(cgroup + strlen("lxc.payload."));
    return g_str_equal(parent, "lxc") ? g_strdup(cgroup) : NULL;
}

/* A template's instances are one service. user@ holds all that a user runs, so is none. */
static char *service_named(const char *cgroup)
{
    if (!g_str_has_suffix(cgroup, ".service") || g_str_has_prefix(cgroup, "user@"))
        return NULL;
    return g_strndup(cgroup, MIN(strcspn(cgroup, "@"), strlen(cgroup) - strlen(".service")));
}

char *series_name(const char *host, const char *cgroup, const char *program)
{
    g_auto(GStrv) parts = g_strsplit(cgroup, "/", -1);
    g_autofree char *service = NULL, *container = NULL;

    /* The innermost of each counts, but not a service that only runs the container. */
    for (unsigned i = g_strv_length(parts); i-- > 1 && container == NULL;) {
        container = container_named(parts[i - 1], parts[i]);
        service = service ?: service_named(parts[i]);
    }

    GString *name = g_string_new(NULL);
    append_value(name, service ?: text_base_name(program));
    append_value(g_string_append(name, "{host="), host);
    if (container != NULL)
        append_value(g_string_append(name, ",container="), container);
    return g_string_free(g_string_append_c(name, '}'), FALSE);
}

static void free_series(void *data)
{
    struct series *series = data;
    g_free(series->name);
    g_array_unref(series->tallies);
    g_free(series);
}

struct splitter {
    GPtrArray *all;
    GHashTable *by_key;
};

/* Takes `name`. */
static struct series *find_series(struct splitter *splitter, const struct profile_event *event,
                                  char *name)
{
    char *key = g_strdup_printf("%u %s", event->index, name);
    struct series *series = g_hash_table_lookup(splitter->by_key, key);
    if (series == NULL) {
        series = g_new(struct series, 1);
        *series = (struct series){
            .name = g_steal_pointer(&name),
            .event = event,
            .tallies = ARRAY_NEW(struct profile_tally),
            .samples = 0,
        };
        g_ptr_array_add(splitter->all, series);
    }
    g_hash_table_insert(splitter->by_key, key, series);
    g_free(name);
    return series;
}

static struct series *series_of(struct splitter *splitter, const struct profile *profile,
                                const struct profile_context *context)
{
    const struct profile_process *process = context->thread->process;
    const char *program = process->application != NULL    ? process->application->recorded.path
                          : process->pid != PROFILE_NO_ID ? "kernel"
                                                          : "";
    return find_series(splitter, context->event,
                       series_name(profile->run.host, context->thread->cgroup, program));
}

static int compare_series(const void *left, const void *right)
{
    const struct series *a = *(struct series *const *)left, *b = *(struct series *const *)right;
    return COMPARE(b->samples, a->samples)
               ?: strcmp(a->name, b->name)
               ?: strcmp(a->event->recorded.name, b->event->recorded.name);
}

static void merge_the_rest(GPtrArray *all, const char *host)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct splitter others = {.all = g_ptr_array_new_with_free_func(free_series), .by_key = by_key};
    for (unsigned i = SERIES_MAX; i < all->len; i++) {
        const struct series *small = all->pdata[i];
        struct series *other = find_series(&others, small->event, series_name(host, "", "other"));
        g_array_append_vals(other->tallies, small->tallies->data, small->tallies->len);
        other->samples += small->samples;
    }
    g_ptr_array_set_size(all, (int)MIN(all->len, SERIES_MAX));
    g_ptr_array_extend_and_steal(all, others.all);
}

GPtrArray *series_split(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree struct series **of_context = g_new0(struct series *, profile->contexts->len);
    struct splitter splitter = {.all = g_ptr_array_new_with_free_func(free_series),
                                .by_key = by_key};

    SLICE_FOR_EACH (tally, slice) {
        const struct profile_context *context = profile_context(profile, tally);
        if (context->thread->process->pid == 0)
            continue;
        struct series **series = &of_context[tally->context];
        *series = *series ?: series_of(&splitter, profile, context);
        g_array_append_vals((*series)->tallies, tally, 1);
        (*series)->samples += tally->amount.samples;
    }

    g_ptr_array_sort(splitter.all, compare_series);
    merge_the_rest(splitter.all, profile->run.host);
    return splitter.all;
}
