#include "profile/binaries.h"

#include "base/timespan.h"
#include "image/kallsyms.h"

bool profile_image_is_file(const struct profile_image *image)
{
    const struct session_image *recorded = &image->recorded;
    if (profile_image_is_generated(image))
        return false;
    return recorded->kind == IMAGE_MODULE ||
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

static const char *seek_binary(struct profile_image *image)
{
    if (!profile_image_is_file(image))
        return profile_image_is_kernel(image) ? "record with --vmlinux for the kernel's code"
                                              : "it is not a file";

    g_auto(GStrv) paths = candidates_for(image);
    for (char **path = paths; *path != NULL; path++) {
        g_autoptr(elf_file) file = elf_file_open(*path, NULL);
        if (file != NULL && is_recorded_build(file, image)) {
            image->code = binary_new(g_steal_pointer(&file), *path);
            return "";
        }
    }
    return paths[0] == NULL ? "it could not be found; say where it is with --image-path or --root"
                            : "the file has changed since the recording, or cannot be read; record "
                              "again, or find the old build with --image-path";
}

binary *profile_image_binary(const struct profile_image *image)
{
    struct profile_image *own = image->profile->images->pdata[image->index];
    if (own->absence == NULL)
        own->absence = seek_binary(own);
    return own->code;
}

line_table *profile_image_lines(const struct profile_image *image)
{
    binary *code =
        image->layout->len > 0 && !image->hides_lines ? profile_image_binary(image) : NULL;
    return code != NULL ? binary_lines(code) : NULL;
}

const char *profile_image_location(const struct profile_image *image)
{
    binary *code = profile_image_binary(image);
    return code != NULL ? elf_file_facts(binary_file(code))->path : image->recorded.path;
}
