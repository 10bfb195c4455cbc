#include "profile/query.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/binaries.h"
#include "profile/builder.h"
#include "profile/naming.h"
#include "profile/preemption.h"
#include "session/read_ahead.h"
#include "session/store.h"

#include <inttypes.h>

char *profile_query_directory(const struct profile_query *query)
{
    const char *archive = profile_selection_archive(query->selection);
    if (archive != NULL)
        return g_build_filename(archive, PROFILE_SYSTEM_DIRECTORY, NULL);
    if (query->session_directory != NULL)
        return g_strdup(query->session_directory);
    if (g_file_test(SESSION_DEFAULT_DIRECTORY, G_FILE_TEST_IS_DIR))
        return g_canonicalize_filename(SESSION_DEFAULT_DIRECTORY, NULL);
    return g_strdup(PROFILE_SYSTEM_DIRECTORY);
}

static GPtrArray *session_paths(const struct profile_query *query)
{
    const GPtrArray *names = query->selection->values[TAG_SESSION];
    GPtrArray *excluded = query->selection->values[TAG_SESSION_EXCLUDE];
    g_autofree char *directory = profile_query_directory(query);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < (names != NULL ? names->len : 1); i++) {
        const char *name = names != NULL ? names->pdata[i] : "current";
        g_autofree char *path = name[0] == '.' || name[0] == '/'
                                    ? g_strdup(name)
                                    : g_build_filename(directory, "samples", name, NULL);
        if ((excluded == NULL ||
             !g_ptr_array_find_with_equal_func(excluded, name, g_str_equal, NULL)) &&
            !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths;
}

static void note_outcome(struct profile *profile, const char *path,
                         const struct segment_outcome *outcome)
{
    struct session_window *span = &profile->span;
    profile->stored_size += outcome->size;
    if (outcome->span.since_ns != 0) {
        span->since_ns = MIN(span->since_ns ?: UINT64_MAX, outcome->span.since_ns);
        span->until_ns = MAX(span->until_ns, outcome->span.until_ns);
    }

    if (outcome->state == SEGMENT_GROWING)
        profile_warn(profile, "%s is still being recorded; this is the profile so far", path);
    else if (outcome->state == SEGMENT_CUT)
        profile_warn(
            profile,
            "%s is cut short (its recorder was killed, or the file is incomplete); this is "
            "the profile up to the cut",
            path);
    else if (outcome->state == SEGMENT_DAMAGED)
        profile_warn(profile, "%s is damaged: %s; this is the profile up to that point", path,
                     outcome->damage);
}

static bool fail_for_no_session(const char *path, const char *reason, GError **error)
{
    return fail(error, ERROR_NOT_FOUND,
                "No sample found: %s %s. Please specify a session containing sample data "
                "(--session-dir), or record one with operf.",
                path, reason);
}

struct loader {
    const struct profile_query *query;
    struct profile *profile;
    profile_builder *builder;
    const char *session;
};

static void begin_file(const struct loader *loader, const char *file, bool is_segment)
{
    if (loader->query->wants_origins)
        profile_builder_begin_origin(loader->builder, loader->session, file, is_segment);
}

static void begin_oprofile_file(void *loader, const char *file)
{
    begin_file(loader, file, false);
}

static bool read_oprofile_session(struct loader *loader, GError **error)
{
    if (!session_window_is_all(loader->query->window))
        return fail(error, ERROR_USAGE,
                    "OProfile recorded %s, and kept no times; leave out --since and --until",
                    loader->session);

    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    struct import_output output = {
        .sink = profile_builder_sink(loader->builder),
        .warnings = warnings,
        .begin_file = begin_oprofile_file,
        .context = loader,
    };
    bool is_read = loader->query->importer.read(loader->session, loader->profile->finder,
                                                loader->query->exact_symbols, &output);
    for (unsigned i = 0; i < warnings->len; i++)
        profile_warn(loader->profile, "%s", (char *)warnings->pdata[i]);
    return is_read || warnings->len > 0 ||
           fail_for_no_session(loader->session, "holds no sample files", error);
}

static uint64_t number_of(const char *segment)
{
    uint64_t number;
    session_segment_number(text_base_name(segment), &number);
    return number;
}

/* A live session may have gained one since it was listed. */
static bool has_segment_after(const char *session, uint64_t number)
{
    g_auto(GStrv) segments = session_list_segments(session, NULL);
    unsigned count = segments != NULL ? g_strv_length(segments) : 0;
    return count > 0 && number_of(segments[count - 1]) > number;
}

/* `gap` is the time that it may have covered. An archive has only the segments that were chosen. */
static void note_missing(const struct loader *loader, uint64_t number, struct session_window gap)
{
    struct session_window window = loader->query->window;
    if (loader->profile->archive == NULL && gap.since_ns < window.until_ns &&
        (gap.until_ns ?: UINT64_MAX) >= window.since_ns)
        profile_warn(loader->profile,
                     "%s lacks segment %" PRIu64
                     " of the recording; this is the profile of the rest",
                     loader->session, number);
}

static bool read_segments(const struct loader *loader, GStrv segments, GError **error)
{
    const struct profile_query *query = loader->query;
    g_autoptr(segment_queue) queue =
        segment_queue_new(segments, query->window, query->wants_moments || query->wants_origins);
    struct segment_outcome last = {0};
    uint64_t next = 1;

    for (char **segment = segments; *segment != NULL; segment++) {
        struct segment_outcome outcome;
        begin_file(loader, text_base_name(*segment), true);
        if (!segment_queue_read(queue, profile_builder_sink(loader->builder), &outcome, error))
            return false;
        note_outcome(loader->profile, *segment, &outcome);
        g_clear_pointer(&outcome.damage, g_free);

        /* The daemon deletes its oldest segments, and that is no loss. */
        bool may_have_expired = segment == segments && loader->profile->run.target == TARGET_SYSTEM;
        if (number_of(*segment) > next && !may_have_expired)
            note_missing(loader, next,
                         (struct session_window){.since_ns = last.span.until_ns,
                                                 .until_ns = outcome.span.since_ns});
        next = number_of(*segment) + 1;
        last = outcome;
    }
    if (last.is_continued && !has_segment_after(loader->session, next - 1))
        note_missing(loader, next,
                     (struct session_window){.since_ns = last.span.until_ns, .until_ns = 0});
    return true;
}

static bool read_session(struct loader *loader, GError **error)
{
    const char *path = loader->session;
    loader->profile->progress("reading", path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return fail_for_no_session(path, "does not exist", error);
    g_auto(GStrv) segments = session_list_segments(path, error);
    if (segments == NULL)
        return false;

    const struct profile_importer *importer = &loader->query->importer;
    bool is_oprofiles = importer->exists != NULL && importer->exists(path);
    if (segments[0] == NULL && !is_oprofiles)
        return fail_for_no_session(path, "holds no recording", error);
    return (!is_oprofiles || read_oprofile_session(loader, error)) &&
           read_segments(loader, segments, error);
}

static bool read_sessions(struct profile *profile, const struct profile_query *query,
                          GError **error)
{
    g_autoptr(GPtrArray) paths = session_paths(query);
    g_autoptr(profile_builder) builder = profile_builder_new(profile);

    for (unsigned i = 0; i < paths->len; i++) {
        if (!read_session(&(struct loader){.query = query,
                                           .profile = profile,
                                           .builder = builder,
                                           .session = paths->pdata[i]},
                          error))
            return false;
    }
    if (!query->keeps_preemptions)
        profile_trim_preemptions(profile);
    if (query->wants_arcs)
        profile_builder_derive_arcs(builder);

    if (profile->segment_count > 0)
        return true;
    if (profile_warnings(profile)->len == 0)
        return fail(error, ERROR_USAGE, "session-exclude: leaves no session to report");
    return fail(error, ERROR_MALFORMED, "nothing can be read from the session, so record again: %s",
                (char *)profile_warnings(profile)->pdata[0]);
}

/* Their names depend on files that may be missing or changed, which no report should pass over. */
static void warn_of_oprofile_images(const struct profile *profile)
{
    g_autofree bool *is_sampled = g_new0(bool, profile->images->len);
    SLICE_FOR_EACH (tally, &profile->selected)
        is_sampled[profile_stack_frame(profile, tally->stack)->image->index] = true;

    for (unsigned i = 0; i < profile->images->len; i++) {
        const struct profile_image *image = profile->images->pdata[i];
        if (is_sampled[i] && profile_image_is_from_oprofile(image) && image->problem != NULL)
            profile_warn(profile, "%s", image->problem);
    }
}

const struct profile *profile_open(const struct profile_query *query, GError **error)
{
    struct profile *profile = profile_new();
    g_autoptr(profile_t) opened = profile;
    profile->demangling = query->demangling;
    profile->progress = query->progress ?: profile->progress;
    profile->window = query->window;
    profile->moments = query->wants_moments ? ARRAY_NEW(struct profile_moment) : NULL;
    const char *archive = profile_selection_archive(query->selection);
    profile->archive = archive != NULL ? profile_keep(profile, archive) : NULL;
    profile->finder = image_finder_new(archive, query->root, query->image_path, error);
    if (profile->finder == NULL || !read_sessions(profile, query, error))
        return NULL;

    profile_slice_clear(&profile->selected);
    profile->selected = profile_selection_apply(query->selection, query->own_images_only, profile);
    if (profile_slice_is_empty(&profile->selected) && profile->loaded_samples > 0) {
        g_autofree char *reasons = profile_selection_explain(query->selection, profile);
        fail(error, ERROR_NOT_FOUND, "no sample files found: profile specification too strict ?%s",
             reasons);
        return NULL;
    }

    if (query->may_download)
        profile_allow_downloads(profile);
    if (!query->recorded_names_only)
        profile_improve_names(profile);
    profile_name_frames(profile);
    warn_of_oprofile_images(profile);
    return g_steal_pointer(&opened);
}
