#include "image/debug_file.h"

#include "base/text.h"
#include "image/compression.h"

#define DEBUG_ROOT "/usr/lib/debug"
enum { EMBEDDED_SIZE_MAX = 256 << 20 };

static bool has_build_id(const elf_file *file, const char *build_id)
{
    return g_str_equal(elf_file_facts(file)->build_id, build_id);
}

static elf_file *open_build(const char *path, const char *build_id)
{
    g_autoptr(elf_file) file = path != NULL ? elf_file_open(path, NULL) : NULL;
    return file != NULL && has_build_id(file, build_id) ? g_steal_pointer(&file) : NULL;
}

elf_file *debug_file_by_build_id(const char *build_id, const image_finder *finder)
{
    size_t length = strlen(build_id);
    if (length < 4 || strspn(build_id, "0123456789abcdef") != length)
        return NULL;

    g_autofree char *path =
        g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    elf_file *file = open_build(path, build_id);
    g_auto(GStrv) others =
        file == NULL && finder != NULL ? image_finder_candidates(finder, path) : NULL;
    for (char **other = others; file == NULL && other != NULL && *other != NULL; other++)
        file = open_build(*other, build_id);
    return file;
}

elf_file *debug_file_fetch(const char *build_id, debug_server *server, const char *subject)
{
    g_autofree char *path =
        server != NULL ? debug_server_fetch(server, build_id, NULL, subject) : NULL;
    return open_build(path, build_id);
}

/* A build ID settles it without reading all of what may be a very large file. */
static bool is_debug_file_of(elf_file *candidate, const char *build_id, uint32_t linked_checksum)
{
    uint32_t checksum;
    if (elf_file_find(candidate, ".symtab") == NULL)
        return false;
    if (*build_id != '\0')
        return has_build_id(candidate, build_id);
    return elf_file_checksum(candidate, &checksum) && checksum == linked_checksum;
}

/* A file without a link is taken to name its build ID, which is how an archive keeps it. */
static char *read_debug_link(elf_file *file, uint32_t *checksum)
{
    const char *build_id = elf_file_facts(file)->build_id;
    struct elf_section link;
    if (!elf_file_section(file, ".gnu_debuglink", &link))
        return *build_id != '\0' ? g_strconcat(build_id, ".debug", NULL) : NULL;

    const char *name = cursor_string(&link.bytes);
    cursor_bytes(&link.bytes, -cursor_offset(&link.bytes) % 4);
    *checksum = cursor_u32(&link.bytes);
    return link.bytes.failed || strchr(name, '/') != NULL ? NULL : g_strdup(name);
}

char *debug_file_name(elf_file *file)
{
    return read_debug_link(file, &(uint32_t){0});
}

/* A copy of the file that was never stripped serves as well. */
static GStrv linked_places(const char *name, const char *path, const image_finder *finder)
{
    static const struct {
        const char *root, *subdirectory;
    } places[] = {{"", ".debug"}, {DEBUG_ROOT, ""}, {"", ""}};

    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_autofree char *directory = g_path_get_dirname(path);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *place =
            g_build_filename(places[i].root, directory, places[i].subdirectory, name, NULL);
        g_strv_builder_add(all, place);
    }
    for (unsigned i = 0; finder != NULL && i < 2; i++) {
        g_auto(GStrv) namesakes =
            image_finder_candidates(finder, i == 0 ? name : text_base_name(path));
        g_strv_builder_addv(all, (const char **)namesakes);
    }
    return g_strv_builder_end(all);
}

static elf_file *follow_debug_link(elf_file *file, const char *path, const image_finder *finder)
{
    uint32_t checksum = 0;
    g_autofree char *name = read_debug_link(file, &checksum);
    if (name == NULL)
        return NULL;

    g_auto(GStrv) places = linked_places(name, path, finder);
    for (char **place = places; *place != NULL; place++) {
        g_autoptr(elf_file) candidate =
            g_str_equal(*place, path) ? NULL : elf_file_open(*place, NULL);
        if (candidate != NULL &&
            is_debug_file_of(candidate, elf_file_facts(file)->build_id, checksum))
            return g_steal_pointer(&candidate);
    }
    return NULL;
}

elf_file *debug_file_find(elf_file *file, const char *path, const image_finder *finder)
{
    return debug_file_by_build_id(elf_file_facts(file)->build_id, finder)
               ?: follow_debug_link(file, path, finder);
}

elf_file *debug_file_embedded(elf_file *file)
{
    struct elf_section packed;
    g_autoptr(GBytes) bytes = elf_file_section(file, ".gnu_debugdata", &packed)
                                  ? decompress_xz(packed.bytes, EMBEDDED_SIZE_MAX)
                                  : NULL;
    return bytes != NULL
               ? elf_file_from_memory(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
               : NULL;
}
