#include "profile/binaries.h"

#include "base/timespan.h"
#include "image/dwarf_file.h"
#include "image/kallsyms.h"
#include "profile/slice.h"

/* Each is sought when it is first needed. */
struct image_files {
    binary *code;
    const char *absence; /* NULL until `code` has been sought */
    binary *debug_only;  /* the debug file, if `code` is missing */
    bool sought_debug_only;
    line_table *lines;
};

struct image_files *image_files_new(void)
{
    return g_new0(struct image_files, 1);
}

void image_files_free(struct image_files *files)
{
    binary_free(files->code);
    binary_free(files->debug_only);
    g_free(files);
}

bool profile_image_is_file(const struct profile_image *image)
{
    const struct session_image *recorded = &image->recorded;
    if (profile_image_is_generated(image))
        return false;
    return (recorded->kind == IMAGE_MODULE && recorded->path[0] != '[') ||
           (recorded->path[0] == '/' && !g_str_equal(recorded->path, KALLSYMS_PATH));
}

static bool is_recorded_build(const elf_file *file, const struct profile_image *image)
{
    const struct session_image *recorded = &image->recorded;
    const struct elf_facts *facts = elf_file_facts(file);
    uint32_t checksum;
    if (profile_image_is_from_oprofile(image))
        return recorded->mtime_ns == 0 ||
               recorded->mtime_ns / NS_PER_SECOND == (uint64_t)facts->status.st_mtim.tv_sec;
    if (recorded->build_id[0] != '\0')
        return g_str_has_prefix(facts->build_id, recorded->build_id);
    return (uint64_t)facts->status.st_size == recorded->size &&
           elf_file_checksum(file, &checksum) && checksum == recorded->checksum;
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

static binary *open_binary(const struct profile_image *image, elf_file *file)
{
    binary *code = binary_new(file, elf_file_facts(file)->path);
    binary_set_search(code, search_for(image));
    return code;
}

static const char *seek_binary(const struct profile_image *image)
{
    if (!profile_image_is_file(image))
        return image->recorded.kind == IMAGE_KERNEL ? "record with --vmlinux for the kernel's code"
                                                    : "it is not a file";

    g_auto(GStrv) paths = candidates_for(image);
    for (char **path = paths; *path != NULL; path++) {
        g_autoptr(elf_file) file = elf_file_open(*path, NULL);
        if (file != NULL && is_recorded_build(file, image)) {
            image->files->code = open_binary(image, g_steal_pointer(&file));
            return "";
        }
    }
    if (paths[0] == NULL && image->recorded.kind == IMAGE_MODULE)
        return "say where the module's file is, as with --image-path /usr/lib/debug/lib/modules";
    return paths[0] == NULL ? "it could not be found; say where it is with --image-path or --root"
                            : "the file has changed since the recording, or cannot be read; record "
                              "again, or find the old build with --image-path";
}

binary *profile_image_binary(const struct profile_image *image)
{
    if (image->files->absence == NULL)
        image->files->absence = seek_binary(image);
    return image->files->code;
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
    elf_file *file = debug_file_by_build_id(recorded->build_id, search.finder)
                         ?: debug_file_fetch(recorded->build_id, search.server, recorded->path);
    files->sought_debug_only = true;
    files->debug_only = file != NULL ? open_binary(image, file) : NULL;
    return files->debug_only;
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
    return code != NULL ? elf_file_facts(binary_file(code))->path : image->recorded.path;
}
