#include "profile/places.h"

#include "image/plt.h"
#include "profile/binaries.h"
#include "profile/cache.h"
#include "profile/line_reading.h"

/* Clang reaches GCC's headers by way of its own directory, so only parts of a path can be relied
 * on. */
static bool is_system_path(const char *path)
{
    static const char *const prefixes[] = {"/usr/include/",
                                           "/rustc/",
                                           "/usr/src/rustc-",
                                           "/usr/lib/go-",
                                           "/usr/share/go-",
                                           "/usr/lib/golang/",
                                           "/usr/local/go/src/",
                                           "node:",
                                           "java/",
                                           "jdk/",
                                           "sun/"};
    static const char *const parts[] = {
        "/include/c++/", "/lib/gcc/",     "/lib/gcc-cross/", "/lib/clang/",
        "/lib64/gcc/",   "/lib64/clang/", "/lib/rustlib/",   "/sysroot/usr/include/"};
    bool is_system = false;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        is_system |= g_str_has_prefix(path, prefixes[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        is_system |= strstr(path, parts[i]) != NULL;
    return is_system;
}

/* Whether a source of a runtime's has this path, which the profile keeps, and is not the user's. */
static bool is_library_path(const struct profile *profile, const char *path)
{
    struct profile_cache *cache = profile->cache;
    if (cache->library_paths == NULL) {
        cache->library_paths = g_hash_table_new(NULL, NULL);
        for (unsigned i = 0; i < profile->images->len; i++) {
            const struct profile_image *image = profile->images->pdata[i];
            if (profile_image_is_source(image) && image->owner != OWNER_USER)
                g_hash_table_add(cache->library_paths, (char *)image->recorded.path);
        }
    }
    return g_hash_table_contains(cache->library_paths, path);
}

static struct profile_source_file *intern_file(const struct profile *profile, const char *path)
{
    struct profile_cache *cache = profile->cache;
    if (cache->source_files == NULL)
        cache->source_files = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    path = profile_keep(profile, path);
    struct profile_source_file *file = g_hash_table_lookup(cache->source_files, path);
    if (file == NULL) {
        file = g_new(struct profile_source_file, 1);
        *file = (struct profile_source_file){
            .index = g_hash_table_size(cache->source_files),
            .path = path,
            .is_system = is_system_path(path) || is_library_path(profile, path),
            .normalized = NULL,
        };
        g_hash_table_insert(cache->source_files, (char *)path, file);
    }
    return file;
}

static const struct profile_source_file *source_file(const struct profile *profile,
                                                     const char *path)
{
    struct profile_source_file *file = intern_file(profile, path);
    if (file->normalized == NULL) {
        g_autofree char *normalized_path =
            path[0] == '/' ? g_canonicalize_filename(path, "/") : NULL;
        struct profile_source_file *normalized = intern_file(profile, normalized_path ?: path);
        file->normalized = normalized->normalized = normalized;
        file->is_system |= normalized->is_system;
    }
    return file;
}

static unsigned hash_place(const void *data)
{
    const struct profile_place *place = data;
    return (place->function->index * 1021 + place->line) * 1021 +
           (place->caller != NULL ? place->caller->index : 0);
}

static gboolean are_places_equal(const void *left, const void *right)
{
    const struct profile_place *a = left, *b = right;
    return a->file == b->file && a->line == b->line && a->function == b->function &&
           a->inlined == b->inlined && a->caller == b->caller;
}

static const struct profile_place *intern_place(const struct profile *profile,
                                                struct profile_place place)
{
    struct profile_cache *cache = profile->cache;
    if (cache->places == NULL)
        cache->places = g_hash_table_new_full(hash_place, are_places_equal, g_free, NULL);

    struct profile_place *known = g_hash_table_lookup(cache->places, &place);
    if (known == NULL) {
        place.index = g_hash_table_size(cache->places);
        known = g_memdup2(&place, sizeof place);
        g_hash_table_add(cache->places, known);
    }
    return known;
}

static const struct profile_place *place_without_line(const struct profile_function *function)
{
    return intern_place(function->image->profile, (struct profile_place){.function = function});
}

/* Where a runtime gives no line, the function's first stands for all of it. */
static const struct profile_place *place_in_source(const struct profile_function *function,
                                                   uint32_t line)
{
    const struct profile_image *image = function->image;
    bool is_stand_in = image->recorded.path[0] == '[' && function->first_line == 0;
    if (function->is_stub || is_stand_in)
        return place_without_line(function);

    const struct profile_source_file *file = source_file(image->profile, image->recorded.path);
    return intern_place(image->profile, (struct profile_place){
                                            .file = file,
                                            .line = line ?: function->first_line,
                                            .function = function,
                                        });
}

const struct profile_place *profile_place_at(const struct profile_function *function,
                                             uint64_t elf_address)
{
    const struct profile_image *image = function->image;
    if (profile_image_is_source(image))
        return place_in_source(function, 0);

    const struct profile *profile = image->profile;
    g_autoptr(GArray) chain = ARRAY_NEW(struct source_place);

    profile->progress("reading the lines of", image->recorded.path);
    if (image->generated != NULL && function->size != 0)
        generated_code_lookup(image->generated, function->file_offset,
                              elf_address - function->elf_address + function->file_offset, chain);
    else if (profile_image_lines(image) != NULL)
        line_table_lookup(profile_image_lines(image), elf_address, chain);

    const struct profile_place *place = NULL;
    for (unsigned i = chain->len; i-- > 0;) {
        const struct source_place *found = &g_array_index(chain, struct source_place, i);
        const char *inlined =
            found->inlined != NULL && place != NULL ? profile_keep(profile, found->inlined) : NULL;
        place = intern_place(profile, (struct profile_place){
                                          .index = 0,
                                          .file = source_file(profile, found->file),
                                          .line = found->line,
                                          .function = function,
                                          .inlined = inlined,
                                          .caller = place,
                                          .definition = found->definition,
                                          .elf_address = elf_address,
                                      });
    }
    return place ?: place_without_line(function);
}

const struct profile_place *profile_frame_place(const struct profile_frame *frame)
{
    const struct profile_place **place =
        &frame->image->profile->cache->frame_places[profile_frame_index(frame)];
    if (*place == NULL && profile_image_is_source(frame->image))
        *place = place_in_source(frame->function, session_source_line(frame->file_offset));
    else if (*place == NULL)
        *place = profile_place_at(frame->function, profile_frame_address(frame));
    return *place;
}

const struct profile_place *profile_slice_place(const profile_slice *slice,
                                                const struct profile_frame *frame)
{
    return profile_slice_hides_lines(slice, frame->image) ? place_without_line(frame->function)
                                                          : profile_frame_place(frame);
}

uint32_t profile_place_count(const struct profile *profile)
{
    return profile->cache->places != NULL ? g_hash_table_size(profile->cache->places) : 0;
}

static bool is_static_program(const struct profile_image *image)
{
    elf_file *file = binary_file(profile_image_description(image));
    return elf_file_facts(file)->is_program &&
           !elf_file_program_header(file, PT_INTERP, &(GElf_Phdr){0});
}

bool profile_frame_is_library(const profile_slice *slice, const struct profile_frame *frame)
{
    const struct profile_image *image = frame->image;
    if (profile_image_is_source(image))
        return frame->function->is_stub || image->owner != OWNER_USER;
    if (image->is_system_library || g_str_has_suffix(frame->function->mangled, PLT_SUFFIX))
        return true;
    if (profile_slice_place(slice, frame)->file != NULL)
        return false;
    return profile_image_is_kernel(image) ||
           (!profile_slice_hides_lines(slice, image) && profile_image_lines(image) != NULL &&
            is_static_program(image));
}

void profile_locate_stacks(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    profile_read_lines_ahead(slice, true);
    SLICE_FOR_EACH (tally, slice) {
        STACK_FOR_EACH (stack, profile, tally->stack)
            profile_slice_place(slice, profile_stack_frame(profile, stack));
    }
}

const struct profile_place *profile_function_place(const struct profile_function *function)
{
    const struct profile_place **place =
        &function->image->profile->cache->function_places[function->index];
    if (*place == NULL)
        *place = profile_place_at(function, function->elf_address);
    return *place;
}

const struct profile_place *profile_place_own(const struct profile_place *place)
{
    while (place->caller != NULL && !profile_place_is_own(place))
        place = place->caller;
    return place;
}

const char *profile_place_name(const struct profile_place *place)
{
    return place->inlined != NULL
               ? profile_demangle(place->function->image->profile, place->inlined)
               : profile_function_name(place->function);
}
