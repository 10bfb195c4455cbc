#include "profile/binaries.h"

#include "base/error.h"
#include "image/dwarf_file.h"
#include "image/kallsyms.h"
#include "profile/query.h"
#include "profile/recorded_build.h"
#include "profile/slice.h"

#include <inttypes.h>

/* Each is sought when it is first needed. */
struct image_files {
    binary *code;
    char *absence;      /* NULL until `code` has been sought */
    bool is_unchecked;  /* `code` was taken on the user's word */
    binary *debug_only; /* the debug file, if `code` is missing */
    bool sought_debug_only;
    GError *denial; /* met in the search for that */
    line_table *lines;
    binary *early; /* see profile_image_open_early(); it may not be the recorded build */
};

struct image_files *image_files_new(void)
{
    return g_new0(struct image_files, 1);
}

void image_files_free(struct image_files *files)
{
    binary_free(files->code);
    binary_free(files->debug_only);
    binary_free(files->early);
    g_clear_error(&files->denial);
    g_free(files->absence);
    g_free(files);
}

bool profile_image_is_file(const struct profile_image *image)
{
    const struct session_image *recorded = &image->recorded;
    if (profile_image_is_generated(image) || profile_image_is_source(image))
        return false;
    return (recorded->kind == IMAGE_MODULE && recorded->path[0] != '[') ||
           (recorded->path[0] == '/' && !g_str_equal(recorded->path, KALLSYMS_PATH));
}

/* Of several files that OProfile's image may be, only one that it would have chosen will do. */
static GStrv candidates_for(const struct profile_image *image)
{
    const char *path = image->recorded.path;
    if (image->recorded.kind == IMAGE_JIT && g_file_test(path, G_FILE_TEST_EXISTS))
        return g_strdupv((char *[]){(char *)path, NULL});

    GStrv paths = image_finder_candidates(image->profile->finder, path);
    while (profile_image_is_from_oprofile(image) && g_strv_length(paths) > 1)
        g_clear_pointer(&paths[g_strv_length(paths) - 1], g_free);
    return paths;
}

static struct debug_search search_for(const struct profile_image *image)
{
    return (struct debug_search){.finder = image->profile->finder,
                                 .server = image->is_hot ? image->profile->server : NULL};
}

/* The debug file of a member is sought as if its container were a directory. */
static binary *open_binary(const struct profile_image *image, elf_file *file)
{
    const struct elf_facts *facts = elf_file_facts(file);
    g_autofree char *path = g_strconcat(
        facts->path,
        facts->member_offset != 0 ? image->recorded.path + image->recorded.container_length : "",
        NULL);
    binary *code = binary_new(file, path);
    binary_set_search(code, search_for(image));
    return code;
}

char *profile_image_spare_path(const struct profile_image *image)
{
    const struct session_image *recorded = &image->recorded;
    return g_strdup_printf(SESSION_SYSTEM_DIRECTORY "/builds/%" PRIu64 "-%08" PRIx64 "/%s",
                           recorded->size, recorded->checksum,
                           recorded->path + (recorded->path[0] == '/'));
}

binary *profile_image_open_early(const struct profile_image *image)
{
    g_auto(GStrv) paths = candidates_for(image);
    elf_file *file = paths[0] != NULL ? elf_file_open(paths[0], NULL) : NULL;
    image->files->early = file != NULL ? open_binary(image, file) : NULL;
    return image->files->early;
}

/* The one that was opened early has not asked a server for its debug file. */
static void try_early(const struct profile_image *image)
{
    struct image_files *files = image->files;
    if (files->early != NULL && search_for(image).server == NULL &&
        recorded_build_is(image, files->early))
        files->code = g_steal_pointer(&files->early);
}

/* What the places that have been tried turned out to hold. */
struct binary_search {
    bool has_found_other; /* a file that is not the recorded build */
    GError *denial;       /* the first refusal for want of permission */
};

/* Sets the image's `code` from the first of `paths` that has it at `member_offset`. */
static void try_paths(const struct profile_image *image, GStrv paths, uint64_t member_offset,
                      struct binary_search *search)
{
    for (char **path = paths; *path != NULL && image->files->code == NULL; path++) {
        g_autoptr(GError) error = NULL;
        elf_file *file = elf_file_open_at(*path, member_offset, &error);
        g_autoptr(binary) code = file != NULL ? open_binary(image, file) : NULL;
        if (code != NULL && recorded_build_is(image, code))
            image->files->code = g_steal_pointer(&code);
        else if (!error_is(error, ERROR_DENIED))
            search->has_found_other = true;
        else if (search->denial == NULL)
            search->denial = g_steal_pointer(&error);
    }
}

static void try_container(const struct profile_image *image, struct binary_search *search)
{
    const struct session_image *recorded = &image->recorded;
    if (recorded->member_offset == 0 || recorded->container_length > strlen(recorded->path))
        return;
    g_autofree char *container = g_strndup(recorded->path, (size_t)recorded->container_length);
    g_auto(GStrv) paths = image_finder_candidates(image->profile->finder, container);
    try_paths(image, paths, recorded->member_offset, search);
}

static void try_spare_path(const struct profile_image *image, struct binary_search *search)
{
    if (image->profile->archive == NULL)
        return;
    g_autofree char *spare = profile_image_spare_path(image);
    g_auto(GStrv) paths = image_finder_candidates(image->profile->finder, spare);
    try_paths(image, paths, 0, search);
}

static void try_offers(const struct profile_image *image)
{
    g_auto(GStrv) paths = image_finder_offers(image->profile->finder, image->recorded.path);
    for (char **path = paths; *path != NULL && image->files->code == NULL; path++) {
        elf_file *file = elf_file_open(*path, NULL);
        g_autoptr(binary) code = file != NULL ? open_binary(image, file) : NULL;
        if (code != NULL && recorded_build_may_be(image, code)) {
            image->files->code = g_steal_pointer(&code);
            image->files->is_unchecked = true;
        }
    }
}

/* Returns why there is none, or "". The caller frees it. */
static char *seek_binary(const struct profile_image *image)
{
    if (profile_image_is_source(image))
        return g_strdup("a language's functions have no machine code of their own; for the code "
                        "that ran them, use --frames native");
    if (!profile_image_is_file(image))
        return g_strdup(image->recorded.kind == IMAGE_KERNEL
                            ? "record with --vmlinux for the kernel's code"
                            : "it is not a file");

    struct binary_search search = {0};
    g_auto(GStrv) paths = candidates_for(image);
    try_early(image);
    try_container(image, &search);
    try_paths(image, paths, 0, &search);
    try_spare_path(image, &search);
    if (image->files->code == NULL && search.has_found_other)
        try_offers(image);

    g_autoptr(GError) denial = search.denial;
    if (image->files->code != NULL)
        return g_strdup("");
    if (denial != NULL)
        return g_strconcat(denial->message, "; " REMEDY_FOR_DENIAL ", or give --image-path a copy",
                           NULL);
    const char *unsearched = image_finder_denied_directory(image->profile->finder);
    if (unsearched != NULL)
        return g_strdup_printf(
            "it may be in %s, but permission to search that is denied; " REMEDY_FOR_DENIAL,
            unsearched);
    if (search.has_found_other)
        return g_strdup("the file has changed since the recording; record again, or find the old "
                        "build with --image-path");
    return g_strdup(
        image->recorded.kind == IMAGE_MODULE
            ? "say where the module's file is, as with --image-path /usr/lib/debug/lib/modules"
            : "it could not be found; say where it is with --image-path or --root");
}

binary *profile_image_binary(const struct profile_image *image)
{
    if (image->files->absence == NULL)
        image->files->absence = seek_binary(image);
    return image->files->code;
}

bool profile_image_is_unchecked(const struct profile_image *image)
{
    return (image->recorded.flags & IMAGE_IS_UNCHECKED) != 0 || image->files->is_unchecked;
}

const char *profile_image_absence(const struct profile_image *image)
{
    profile_image_binary(image);
    return image->files->absence;
}

binary *profile_image_description(const struct profile_image *image)
{
    struct image_files *files = image->files;
    if (profile_image_binary(image) != NULL || !profile_image_is_file(image) ||
        files->sought_debug_only)
        return files->code ?: files->debug_only;

    const struct session_image *recorded = &image->recorded;
    struct debug_search search = search_for(image);
    elf_file *file = debug_file_by_build_id(recorded->build_id, search.finder, &files->denial)
                         ?: debug_file_fetch(recorded->build_id, search.server, recorded->path);
    files->sought_debug_only = true;
    files->debug_only = file != NULL ? open_binary(image, file) : NULL;
    if (files->debug_only != NULL && !recorded_build_has_debug_file(image, files->debug_only))
        g_clear_pointer(&files->debug_only, binary_free);
    return files->debug_only;
}

/* Returns the cause, if a search that has been made was refused a place and found nothing. */
static const char *debug_file_denial(const struct profile_image *image)
{
    const struct image_files *files = image->files;
    if (files->code != NULL)
        return elf_file_find(binary_file(files->code), ".debug_line") == NULL
                   ? binary_debug_file_denial(files->code)
                   : NULL;
    return files->debug_only == NULL && files->denial != NULL ? files->denial->message : NULL;
}

const char *profile_image_debug_obstacle(const struct profile_image *image)
{
    const char *cause = debug_file_denial(image);
    if (cause == NULL)
        return NULL;
    g_autofree char *text =
        g_strdup_printf("its debug file may not be read (%s); " REMEDY_FOR_DENIAL, cause);
    return profile_keep(image->profile, text);
}

void profile_allow_downloads(struct profile *profile)
{
    profile->server = debug_server_new(profile->progress);
    if (profile->server == NULL)
        return;

    g_autofree struct presence {
        uint64_t samples;
        const struct profile_tally *latest;
    } *of_image = g_new0(struct presence, profile->images->len);
    uint64_t total = 0;
    SLICE_FOR_EACH (tally, &profile->selected) {
        total += tally->amount.samples;
        STACK_FOR_EACH (stack, profile, tally->stack) {
            struct presence *presence =
                &of_image[profile_stack_frame(profile, stack)->image->index];
            presence->samples += presence->latest != tally ? tally->amount.samples : 0;
            presence->latest = tally;
        }
    }
    for (unsigned i = 0; i < profile->images->len; i++) {
        struct profile_image *image = profile->images->pdata[i];
        image->is_hot =
            image->recorded.kind == IMAGE_FILE && profile_percent(of_image[i].samples, total) >= 1;
    }
}

char *profile_image_fetch_source(const struct profile_image *image, const char *path)
{
    debug_server *server = search_for(image).server;
    return server != NULL ? debug_server_fetch(server, image->recorded.build_id, path, path) : NULL;
}

void profile_warn_of_debug_files(const struct profile *profile)
{
    if (profile->server != NULL && debug_server_failure(profile->server) != NULL)
        profile_warn(profile, "%s", debug_server_failure(profile->server));
    for (unsigned i = 0; i < profile->images->len; i++) {
        const struct profile_image *image = profile->images->pdata[i];
        const dwarf_file *source = profile_image_dwarf_in_use(image);
        if (source != NULL && source->flaw != NULL)
            profile_warn(profile, "%s: %s", image->recorded.path, source->flaw);
        if (profile_image_debug_obstacle(image) != NULL)
            profile_warn(profile, "%s: %s", image->recorded.path,
                         profile_image_debug_obstacle(image));
    }
}

line_table *profile_image_lines(const struct profile_image *image)
{
    if (image->layout->len == 0 || profile_image_description(image) == NULL)
        return NULL;
    image->files->lines = binary_lines(profile_image_description(image));
    return image->files->lines;
}

const dwarf_file *profile_image_dwarf_in_use(const struct profile_image *image)
{
    return image->files->lines != NULL ? line_table_source(image->files->lines) : NULL;
}

const char *profile_image_location(const struct profile_image *image)
{
    binary *code = profile_image_binary(image);
    return code != NULL ? binary_path(code) : image->recorded.path;
}
