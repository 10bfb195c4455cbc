#include "image/debug_file.h"

#include "base/error.h"
#include "base/text.h"
#include "image/build_id.h"
#include "image/compression.h"
#include "image/fingerprint.h"

#define DEBUG_ROOT "/usr/lib/debug"
enum { EMBEDDED_SIZE_MAX = 256 << 20, CHECKED_SIZE_MAX = 16 << 20 };

static bool has_build_id(const elf_file *file, const char *build_id)
{
    return g_str_equal(elf_file_facts(file)->build_id, build_id);
}

elf_file *debug_file_try(const char *path, GError **denial)
{
    g_autoptr(GError) error = NULL;
    elf_file *file = elf_file_open(path, &error);
    if (error_is(error, ERROR_DENIED) && denial != NULL && *denial == NULL)
        *denial = g_steal_pointer(&error);
    return file;
}

/* What .gnu_debuglink says. */
struct debug_link {
    const char *name; /* NULL if there is no link, or it cannot be used */
    uint32_t checksum;
};

static struct debug_link read_debug_link(elf_file *file)
{
    struct elf_section section;
    if (!elf_file_section(file, ".gnu_debuglink", &section))
        return (struct debug_link){0};

    struct debug_link link = {.name = cursor_string(&section.bytes)};
    cursor_bytes(&section.bytes, -cursor_offset(&section.bytes) % 4);
    link.checksum = cursor_u32(&section.bytes);
    return section.bytes.failed || strchr(link.name, '/') != NULL ? (struct debug_link){0} : link;
}

static bool has_checksum(const elf_file *file, uint32_t wanted)
{
    uint32_t checksum;
    return elf_file_checksum(file, &checksum) && checksum == wanted;
}

/* Two builds can have one build ID and sections of the same sizes, and then only the link's
 * checksum tells their debug files apart. But that reads all of a file, and no longer holds if the
 * file has been compressed or has been through dwz since. */
static bool fails_link_checksum(elf_file *candidate, struct debug_link link)
{
    return link.name != NULL && elf_file_facts(candidate)->size <= CHECKED_SIZE_MAX &&
           elf_file_find(candidate, ".text") == NULL &&
           !elf_file_is_compressed(candidate, elf_file_find(candidate, ".debug_info")) &&
           elf_file_find(candidate, ".gnu_debugaltlink") == NULL &&
           elf_file_find(candidate, ".debug_sup") == NULL &&
           !has_checksum(candidate, link.checksum);
}

bool debug_file_fits(elf_file *candidate, elf_file *file)
{
    return has_build_id(candidate, elf_file_facts(file)->build_id) &&
           fingerprint_is_same_link(file, candidate) &&
           !fails_link_checksum(candidate, read_debug_link(file));
}

/* Returns no places for an ID that could not be a file's name. */
static GStrv build_id_places(const char *build_id, const image_finder *finder)
{
    g_autoptr(GStrvBuilder) places = g_strv_builder_new();
    g_auto(GStrv) spellings = build_id_spellings(build_id);
    for (char **id = spellings; *id != NULL; id++) {
        g_autofree char *path =
            g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", *id, *id + 2);
        g_strv_builder_add(places, path);
        if (finder != NULL) {
            g_auto(GStrv) others = image_finder_candidates(finder, path);
            g_strv_builder_addv(places, (const char **)others);
        }
    }
    return g_strv_builder_end(places);
}

/* `owner` is the file that the debug file is for, or NULL. */
static elf_file *find_by_build_id(const char *build_id, elf_file *owner, const image_finder *finder,
                                  GError **denial)
{
    g_auto(GStrv) places = build_id_places(build_id, finder);
    for (char **place = places; *place != NULL; place++) {
        g_autoptr(elf_file) file = debug_file_try(*place, denial);
        if (file != NULL &&
            (owner != NULL ? debug_file_fits(file, owner)
                           : build_id_matches(elf_file_facts(file)->build_id, build_id)))
            return g_steal_pointer(&file);
    }
    return NULL;
}

elf_file *debug_file_by_build_id(const char *build_id, const image_finder *finder, GError **denial)
{
    return find_by_build_id(build_id, NULL, finder, denial);
}

elf_file *debug_file_fetch(const char *build_id, debug_server *server, const char *subject)
{
    g_autofree char *path =
        server != NULL ? debug_server_fetch(server, build_id, NULL, subject) : NULL;
    g_autoptr(elf_file) file = path != NULL ? elf_file_open(path, NULL) : NULL;
    return file != NULL && has_build_id(file, build_id) ? g_steal_pointer(&file) : NULL;
}

/* An archive names a debug file after its file if there is no link: two may share a build ID. */
char *debug_file_name(elf_file *file, const char *path)
{
    struct debug_link link = read_debug_link(file);
    if (link.name != NULL)
        return g_strdup(link.name);
    return *elf_file_facts(file)->build_id != '\0'
               ? g_strconcat(text_base_name(path), ".debug", NULL)
               : NULL;
}

static void add_namesakes(GStrvBuilder *all, const char *name, const image_finder *finder)
{
    if (finder == NULL)
        return;
    g_auto(GStrv) namesakes = image_finder_candidates(finder, name);
    g_strv_builder_addv(all, (const char **)namesakes);
}

static void add_places(GStrvBuilder *all, const char *name, const char *path,
                       const image_finder *finder)
{
    static const struct {
        const char *root, *subdirectory;
    } places[] = {{"", ".debug"}, {DEBUG_ROOT, ""}, {"", ""}};

    g_autofree char *directory = g_path_get_dirname(path);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *place =
            g_build_filename(places[i].root, directory, places[i].subdirectory, name, NULL);
        g_strv_builder_add(all, place);
    }
    add_namesakes(all, name, finder);
}

/* A file without a link is taken to name its build ID. A copy of the file that was never stripped
 * serves as well. */
static GStrv linked_places(elf_file *file, const char *path, const image_finder *finder)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_autofree char *name = debug_file_name(file, path);
    if (name == NULL)
        return g_strv_builder_end(all);

    if (read_debug_link(file).name != NULL) {
        add_places(all, name, path, finder);
    } else {
        g_autofree char *directory = g_path_get_dirname(path);
        g_autofree char *archived = g_build_filename(directory, ".debug", name, NULL);
        g_autofree char *by_id = g_strconcat(elf_file_facts(file)->build_id, ".debug", NULL);
        g_strv_builder_add(all, archived);
        add_places(all, by_id, path, finder);
    }
    add_namesakes(all, text_base_name(path), finder);
    return g_strv_builder_end(all);
}

/* A build ID saves reading all of what may be a very large file. */
static bool may_be_debug_file_of(elf_file *candidate, elf_file *file, struct debug_link link)
{
    if (elf_file_find(candidate, ".symtab") == NULL)
        return false;
    if (*elf_file_facts(file)->build_id != '\0')
        return debug_file_fits(candidate, file);
    return has_checksum(candidate, link.checksum);
}

/* Of several files that may do, one with the link's checksum is preferred to the first. */
static elf_file *follow_debug_link(elf_file *file, const char *path, const image_finder *finder,
                                   GError **denial)
{
    struct debug_link link = read_debug_link(file);
    g_auto(GStrv) places = linked_places(file, path, finder);
    g_autoptr(elf_file) first = NULL;
    for (char **place = places; *place != NULL; place++) {
        g_autoptr(elf_file) candidate =
            g_str_equal(*place, path) ? NULL : debug_file_try(*place, denial);
        if (candidate == NULL || !may_be_debug_file_of(candidate, file, link))
            continue;
        if (link.name == NULL || *elf_file_facts(file)->build_id == '\0')
            return g_steal_pointer(&candidate);
        if (first == NULL)
            first = g_steal_pointer(&candidate);
        else if (!fingerprint_is_copy(first, candidate) && has_checksum(candidate, link.checksum))
            return g_steal_pointer(&candidate);
    }
    return g_steal_pointer(&first);
}

elf_file *debug_file_find(elf_file *file, const char *path, const image_finder *finder,
                          GError **denial)
{
    return find_by_build_id(elf_file_facts(file)->build_id, file, finder, denial)
               ?: follow_debug_link(file, path, finder, denial);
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
