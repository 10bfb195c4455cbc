#include "profile/profile.h"

#include "base/text.h"
#include "image/demangle.h"

#include <inttypes.h>

const char *const profile_state_names[] = {"running", "runnable", "blocked", NULL};

static void free_image(void *data)
{
    struct profile_image *image = data;
    g_array_unref(image->layout);
    symtab_free(image->symbols);
    binary_free(image->code);
    binary_free(image->stand_in);
    generated_code_free(image->generated);
    g_free(image);
}

static void ignore_progress(const char *activity, const char *subject)
{
    (void)activity;
    (void)subject;
}

struct profile *profile_new(void)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->notes = g_ptr_array_new();
    profile->warnings = g_ptr_array_new();
    profile->events = g_ptr_array_new_with_free_func(g_free);
    profile->images = g_ptr_array_new_with_free_func(free_image);
    profile->processes = g_ptr_array_new_with_free_func(g_free);
    profile->threads = g_ptr_array_new_with_free_func(g_free);
    profile->functions = g_ptr_array_new_with_free_func(g_free);
    profile->frames = ARRAY_NEW(struct profile_frame);
    profile->stacks = prefix_tree_make(SESSION_STACK_ROOTS);
    profile->contexts = ARRAY_NEW(struct profile_context);
    profile->tallies = ARRAY_NEW(struct profile_tally);
    profile->arcs = ARRAY_NEW(struct profile_arc);
    profile->source_files = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    profile->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    profile->progress = ignore_progress;
    profile->texts = g_string_chunk_new(1 << 16);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (profile == NULL)
        return;
    g_ptr_array_unref(profile->notes);
    g_ptr_array_unref(profile->warnings);
    g_ptr_array_unref(profile->events);
    g_ptr_array_unref(profile->images);
    g_ptr_array_unref(profile->processes);
    g_ptr_array_unref(profile->threads);
    g_ptr_array_unref(profile->functions);
    g_array_unref(profile->frames);
    prefix_tree_clear(&profile->stacks);
    g_array_unref(profile->contexts);
    g_array_unref(profile->tallies);
    g_array_unref(profile->arcs);
    g_clear_pointer(&profile->origins, g_array_unref);
    g_clear_pointer(&profile->moments, g_array_unref);
    image_finder_free(profile->finder);
    debug_server_free(profile->server);
    g_hash_table_unref(profile->source_files);
    g_hash_table_unref(profile->places);
    simplifier_free(profile->simplifier);
    g_string_chunk_free(profile->texts);
    g_free(profile);
}

const char *profile_keep(struct profile *profile, const char *text)
{
    return g_string_chunk_insert_const(profile->texts, text ?: "");
}

void profile_warn(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    const char *warning = profile_keep(profile, text);
    if (!g_ptr_array_find(profile->warnings, warning, NULL))
        g_ptr_array_add(profile->warnings, (char *)warning);
}

const char *profile_demangle(struct profile *profile, const char *mangled)
{
    if (profile->demangling == DEMANGLE_NONE)
        return profile_keep(profile, mangled);
    g_autofree char *name = demangle(mangled);
    if (profile->demangling == DEMANGLE_NORMAL)
        return profile_keep(profile, name);

    profile->simplifier = profile->simplifier ?: simplifier_new();
    g_autofree char *simple = simplifier_apply(profile->simplifier, name);
    return profile_keep(profile, simple);
}

/* The system's libraries have many functions with two names, and neither would mislead. */
static const char *name_with_aliases(const struct profile_function *function)
{
    const struct profile_image *image = function->image;
    const char *name = profile_demangle(image->profile, function->mangled);
    if (image->recorded.kind != IMAGE_FILE || image->is_system_library ||
        profile_image_is_from_oprofile(image))
        return name;
    g_autoptr(GPtrArray) aliases =
        symtab_aliases(image->symbols, &(struct symbol){.start = function->file_offset,
                                                        .size = function->size,
                                                        .name = function->mangled});
    if (aliases->len == 0)
        return name;

    g_autofree char *flagged =
        g_strdup_printf("%s [or %s%s]", name, profile_demangle(image->profile, aliases->pdata[0]),
                        aliases->len > 1 ? ", or others" : "");
    return profile_keep(image->profile, flagged);
}

static const char *make_name(const struct profile_function *function)
{
    const struct profile_image *image = function->image;
    if (function->size == 0)
        return "[unknown]";
    if (function->mangled[0] != '\0')
        return name_with_aliases(function);

    g_autofree char *name = g_strdup_printf("%s+0x%" PRIx64, text_base_name(image->recorded.path),
                                            function->elf_address);
    return profile_keep(image->profile, name);
}

const char *profile_function_name(struct profile_function *function)
{
    if (function->name == NULL)
        function->name = make_name(function);
    return function->name;
}

const struct profile_image *profile_application(const struct profile *profile,
                                                const struct profile_tally *tally)
{
    return profile_context(profile, tally)->thread->process->application
               ?: profile_stack_frame(profile, tally->stack)->image;
}

const struct profile_image *profile_arc_application(const struct profile *profile,
                                                    const struct profile_arc *arc)
{
    return profile_context_at(profile, arc->context)->thread->process->application
               ?: profile_frame_at(profile, arc->caller)->image;
}

const struct profile_image *profile_busiest_application(const struct profile *profile)
{
    g_autofree uint64_t *samples = g_new0(uint64_t, profile->images->len);
    const struct profile_image *busiest = NULL;
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        const struct profile_image *application = profile_application(profile, tally);
        samples[application->index] += tally->amount.samples;
        if (busiest == NULL || samples[application->index] > samples[busiest->index])
            busiest = application;
    }
    return busiest;
}

uint32_t profile_stack_root(const struct profile *profile, uint32_t stack)
{
    while (stack >= SESSION_STACK_ROOTS)
        stack = profile_stack_parent(profile, stack);
    return stack;
}

struct profile_amount *profile_sum_by_event(const struct profile *profile)
{
    struct profile_amount *sums = g_new0(struct profile_amount, profile->events->len);
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies)
        profile_amount_add(&sums[profile_context(profile, tally)->event->index], tally->amount);
    return sums;
}

bool *profile_selected_serials(const struct profile *profile)
{
    bool *is_selected = g_new0(bool, profile->serial_count);
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies)
        is_selected[tally->serial] = true;
    ARRAY_FOR_EACH (struct profile_arc, arc, profile->arcs)
        is_selected[arc->serial] = true;
    return is_selected;
}

GPtrArray *profile_sampled_events(const struct profile *profile)
{
    GPtrArray *events = g_ptr_array_new();
    g_autofree struct profile_amount *sums = profile_sum_by_event(profile);
    for (unsigned i = 0; i < profile->events->len; i++) {
        if (sums[i].samples > 0)
            g_ptr_array_add(events, profile->events->pdata[i]);
    }
    return events;
}

char *profile_describe_target(const struct profile *profile)
{
    const char *name = profile->run.target_name;
    switch (profile->run.target) {
    case TARGET_PROCESS:
        return g_strconcat("process ", name, NULL);
    case TARGET_SYSTEM:
        return g_strdup("the whole system");
    case TARGET_CGROUP:
        return g_strconcat("cgroup ", name, NULL);
    default:
        return g_strdup(*name != '\0' ? name : "an imported profile");
    }
}

struct session_window profile_covered_time(const struct profile *profile)
{
    uint64_t since_ns = MAX(profile->span.since_ns, profile->window.since_ns);
    uint64_t until_ns = MIN(profile->span.until_ns, profile->window.until_ns);
    return since_ns <= until_ns
               ? (struct session_window){.since_ns = since_ns, .until_ns = until_ns}
               : (struct session_window){.since_ns = 0, .until_ns = 0};
}

const struct profile_tally **profile_tallies_by_serial(const struct profile *profile)
{
    const struct profile_tally **tallies =
        g_new0(const struct profile_tally *, profile->serial_count);
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies)
        tallies[tally->serial] = tally;
    return tallies;
}
