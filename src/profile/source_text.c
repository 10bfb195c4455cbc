#include "profile/source_text.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timespan.h"
#include "profile/binaries.h"

enum { SOURCE_SIZE_MAX = 64 << 20 };

enum trust { TRUST_POINTED_TO, TRUST_ARCHIVED, TRUST_NONE };

void source_text_free(source_text *text)
{
    if (text == NULL)
        return;
    g_free(text->location);
    g_ptr_array_unref(text->lines);
    g_free(text);
}

/* Compilers end a line at LF, CRLF or CR. */
static GPtrArray *split_lines(GBytes *bytes)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text =
        g_utf8_make_valid(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));

    for (char *line = (char *)text_skip_mark(text); *line != '\0';) {
        char *end = line + strcspn(line, "\r\n");
        size_t end_length = g_str_has_prefix(end, "\r\n") ? 2 : *end != '\0';
        *end = '\0';
        g_ptr_array_add(lines, text_printable_line(line));
        line = end + end_length;
    }
    return lines;
}

static bool has_changed(GBytes *bytes, const struct stat *status, const struct profile_image *image)
{
    binary *code = profile_image_binary(image);
    const struct stat *built = &elf_file_facts(binary_file(code))->status;
    uint64_t recorded_ns = image->profile->span.since_ns ?: UINT64_MAX;

    bool is_newer =
        timespec_to_ns(status->st_mtim) > MIN(timespec_to_ns(built->st_mtim), recorded_ns) ||
        timespec_to_ns(status->st_ctim) > MAX(timespec_to_ns(built->st_ctim), recorded_ns);
    return is_newer && !line_table_has_source(binary_lines(code), g_bytes_get_data(bytes, NULL),
                                              g_bytes_get_size(bytes));
}

/* Sets `error` only for a file that is there and will not do, and only for the first. */
static source_text *try_file(const char *path, enum trust trust, const struct profile_place *place,
                             GError **error)
{
    struct stat status;
    g_autoptr(GBytes) bytes = file_read_whole(path, SOURCE_SIZE_MAX, &status, NULL);
    if (bytes == NULL)
        return NULL;

    const struct profile_image *image = place->function->image;
    g_autoptr(source_text) text = g_new(source_text, 1);
    *text = (source_text){g_canonicalize_filename(path, NULL), split_lines(bytes)};
    bool is_too_short = place->line > text->lines->len;
    if (trust == TRUST_POINTED_TO)
        status.st_ctim = status.st_mtim; /* moving a file changes its ctime */
    bool is_doubtful = trust != TRUST_ARCHIVED && has_changed(bytes, &status, image);

    if (is_too_short || (is_doubtful && trust == TRUST_NONE)) {
        if (*error == NULL)
            fail(error, ERROR_MALFORMED,
                 "%s has changed since %s was built, and no longer matches the recording, so it is "
                 "not shown; rebuild and record again%s",
                 path, text_base_name(image->recorded.path),
                 is_too_short ? "" : ", or if only its time changed, add --search-dirs=/");
        return NULL;
    }
    if (is_doubtful)
        profile_warn(image->profile,
                     "%s is newer than %s; if its text has changed, its lines are wrong", path,
                     text_base_name(image->recorded.path));
    return g_steal_pointer(&text);
}

static const char *without_base(const char *path, GStrv bases)
{
    for (char **base = bases; base != NULL && *base != NULL && path[0] == '/'; base++) {
        if (g_str_has_prefix(path, *base))
            return path + strlen(*base);
    }
    return path;
}

char *source_path_in_archive(const char *archive, const struct profile_source_file *file)
{
    g_autofree char *confined = g_canonicalize_filename(file->path, "/");
    return g_build_filename(archive, SOURCE_ARCHIVE_DIRECTORY, confined, NULL);
}

source_text *source_text_read(const struct source_search *search, const struct profile_place *place,
                              GError **error)
{
    const char *recorded = place->file->path;
    g_autoptr(GError) refusal = NULL;
    source_text *text = NULL;

    for (char **directory = search->directories; directory && *directory && !text; directory++) {
        g_autofree char *path =
            g_build_filename(*directory, without_base(recorded, search->bases), NULL);
        text = try_file(path, TRUST_POINTED_TO, place, &refusal);
    }
    const char *archive = place->function->image->profile->archive;
    if (text == NULL && archive != NULL) {
        g_autofree char *path = source_path_in_archive(archive, place->file);
        text = try_file(path, TRUST_ARCHIVED, place, &refusal);
    }
    text = text ?: try_file(recorded, TRUST_NONE, place, &refusal);

    if (text == NULL && refusal != NULL)
        g_propagate_error(error, g_steal_pointer(&refusal));
    else if (text == NULL)
        fail(error, ERROR_NOT_FOUND, "unable to open for reading: %s", recorded);
    return text;
}
