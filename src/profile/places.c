#include "profile/places.h"

#include "image/plt.h"
#include "profile/binaries.h"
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

static struct profile_source_file *intern_file(struct profile *profile, const char *path)
{
    path = profile_keep(profile, path);
    struct profile_source_file *file = g_hash_table_lookup(profile->source_files, path);
    if (file == NULL) {
        file = g_new(struct profile_source_file, 1);
        *file = (struct profile_source_file){
            .index = g_hash_table_size(profile->source_files),
            .path = path,
            .is_system = is_system_path(path),
            .tidy = NULL,
        };
        g_hash_table_insert(profile->source_files, (char *)path, file);
    }
    return file;
}

static const struct profile_source_file *source_file(struct profile *profile, const char *path)
{
    struct profile_source_file *file = intern_file(profile, path);
    if (file->tidy == NULL) {
        g_autofree char *tidy_path = path[0] == '/' ? g_canonicalize_filename(path, "/") : NULL;
        struct profile_source_file *tidy = intern_file(profile, tidy_path ?: path);
        file->tidy = tidy->tidy = tidy;
        file->is_system |= tidy->is_system;
    }
    return file;
}

static const struct profile_place *intern_place(struct profile *profile, struct profile_place place)
{
    g_autofree char *key = g_strdup_printf("%p %u %p %p %p", place.file, place.line, place.function,
                                           place.inlined, place.caller);
    struct profile_place *known = g_hash_table_lookup(profile->places, key);
    if (known == NULL) {
        place.index = g_hash_table_size(profile->places);
        known = g_memdup2(&place, sizeof place);
        g_hash_table_insert(profile->places, g_steal_pointer(&key), known);
    }
    return known;
}

const struct profile_place *profile_place_at(struct profile_function *function,
                                             uint64_t elf_address)
{
    const struct profile_image *image = function->image;
    struct profile *profile = image->profile;
    g_autoptr(GArray) chain = ARRAY_NEW(struct source_place);

    profile->progress("reading the lines of", image->recorded.path);
    if (image->generated != NULL && function->size != 0 && !image->hides_lines)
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
                                          .elf_address = elf_address,
                                      });
    }
    return place ?: intern_place(profile, (struct profile_place){.function = function});
}

const struct profile_place *profile_frame_place(struct profile_frame *frame)
{
    if (frame->place == NULL)
        frame->place = profile_place_at(frame->function, profile_frame_address(frame));
    return frame->place;
}

static bool is_static_program(const struct profile_image *image)
{
    elf_file *file = binary_file(profile_image_description(image));
    return elf_file_facts(file)->is_program &&
           !elf_file_program_header(file, PT_INTERP, &(GElf_Phdr){0});
}

bool profile_frame_is_library(struct profile_frame *frame)
{
    const struct profile_image *image = frame->image;
    if (image->is_system_library || g_str_has_suffix(frame->function->mangled, PLT_SUFFIX))
        return true;
    return profile_frame_place(frame)->file == NULL &&
           (profile_image_is_kernel(image) ||
            (profile_image_lines(image) != NULL && is_static_program(image)));
}

void profile_locate_stacks(struct profile *profile)
{
    profile_read_lines_ahead(profile, true);
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        STACK_FOR_EACH (stack, profile, tally->stack)
            profile_frame_place(profile_stack_frame(profile, stack));
    }
}

const struct profile_place *profile_function_place(struct profile_function *function)
{
    if (function->place == NULL)
        function->place = profile_place_at(function, function->elf_address);
    return function->place;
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
