#include "import/oprofile_image.h"

#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "image/kallsyms.h"
#include "import/oprofile_symbols.h"

#define NO_KERNEL "no-vmlinux"

struct oprofile_image *oprofile_image_new(const struct oprofile_place *place, const char *session)
{
    struct oprofile_image *image = g_new0(struct oprofile_image, 1);
    image->layout = ARRAY_NEW(struct code_segment);
    image->kind = IMAGE_FILE;

    if (place->kind == PLACE_ANONYMOUS) {
        g_autofree char *inside = g_build_filename(session, place->code_file, NULL);
        image->kind = g_file_test(inside, G_FILE_TEST_EXISTS) ? IMAGE_JIT : IMAGE_ANONYMOUS;
        image->path = image->kind == IMAGE_JIT ? g_canonicalize_filename(inside, NULL) : NULL;
    } else if (g_str_equal(place->name, KALLSYMS_PATH) || g_str_equal(place->name, NO_KERNEL)) {
        image->kind = IMAGE_KERNEL;
    } else if (place->kind == PLACE_KERNEL) {
        image->kind = IMAGE_MODULE;
    }
    image->path = image->path ?: g_strdup(place->name);
    return image;
}

void oprofile_image_free(void *data)
{
    struct oprofile_image *image = data;
    g_free(image->path);
    symtab_free(image->symbols);
    binary_free(image->code);
    g_array_unref(image->layout);
    idmap_clear(&image->named);
    g_free(image);
}

static void add_segment(struct oprofile_image *image, uint64_t elf_address)
{
    struct code_segment all = {
        .file_offset = 0, .elf_address = elf_address, .size = UINT64_MAX - elf_address};
    g_array_append_val(image->layout, all);
}

static void read_kallsyms(struct oprofile_image *image, const image_finder *finder, GError **doubt)
{
    g_auto(GStrv) places = image_finder_candidates(finder, KALLSYMS_PATH);
    if (places[0] == NULL || !g_file_test(places[0], G_FILE_TEST_IS_REGULAR)) {
        fail(doubt, ERROR_NOT_FOUND, KALLSYMS_PATH " could not be found.");
        return;
    }

    g_autofree char *text = file_read_text("%s", places[0]);
    g_autoptr(GArray) parts = kallsyms_parse_modules("");
    if (!kallsyms_parse(text ?: "", parts, doubt))
        return;
    image->symbols = g_steal_pointer(&g_array_index(parts, struct kernel_part, 0).symbols);
    add_segment(image, 0);

    uint64_t boot_ns = clock_boot_unix_ns();
    if (g_str_equal(places[0], KALLSYMS_PATH) && image->recorded_s < boot_ns / NS_PER_SECOND)
        fail(doubt, ERROR_USAGE,
             "the session is older than this boot, and its kernel names are those of the running "
             "kernel: they are wrong if that is another build");
}

static void lay_out(struct oprofile_image *image, elf_file *file)
{
    const GArray *layout = elf_file_facts(file)->layout;
    GElf_Shdr text = {0};
    if (image->kind == IMAGE_FILE)
        g_array_append_vals(image->layout, layout->data, layout->len);
    else if (image->kind == IMAGE_JIT || gelf_getshdr(elf_file_find(file, ".text"), &text) != NULL)
        add_segment(image, text.sh_addr);
}

static void read_binary(struct oprofile_image *image, const struct oprofile_request *request,
                        GError **doubt)
{
    elf_file *file = image->kind == IMAGE_JIT
                         ? elf_file_open(image->path, doubt)
                         : image_finder_open(request->finder, image->path, doubt);
    if (file == NULL)
        return;

    const struct elf_facts *facts = elf_file_facts(file);
    image->code = binary_new(file, facts->path);
    image->asks_code = request->exact_symbols && image->kind == IMAGE_FILE;
    image->symbols = image->asks_code ? NULL : oprofile_symbols_read(image->code);
    if (image->asks_code || image->symbols != NULL)
        lay_out(image, file);

    if (image->times_differ ||
        (image->mtime_s != 0 && image->mtime_s != (uint64_t)facts->status.st_mtim.tv_sec))
        fail(doubt, ERROR_USAGE,
             "the last modified time of the binary file does not match that of the sample file for "
             "%s; if it was rebuilt, its names are wrong",
             image->path);
}

void oprofile_image_define(struct oprofile_image *image, uint32_t number,
                           const struct oprofile_request *request)
{
    g_autoptr(GError) doubt = NULL;
    image->number = number;
    if (image->kind == IMAGE_FILE && image->is_kernel)
        image->kind = IMAGE_KERNEL;
    if (g_str_equal(image->path, KALLSYMS_PATH))
        read_kallsyms(image, request->finder, &doubt);
    else if (image->has_samples && image->kind != IMAGE_ANONYMOUS &&
             !g_str_equal(image->path, NO_KERNEL))
        read_binary(image, request, &doubt);

    struct session_sink sink = request->sink;
    SESSION_PUT(sink, SESSION_IMAGE,
                .image = {
                    .kind = image->kind,
                    .path = image->path,
                    .mtime_ns = image->mtime_s * NS_PER_SECOND,
                    .flags = IMAGE_FROM_OPROFILE,
                });
    ARRAY_FOR_EACH (struct code_segment, part, image->layout)
        SESSION_PUT(sink, SESSION_LAYOUT,
                    .layout = {
                        .image = number,
                        .file_offset = part->file_offset,
                        .elf_address = part->elf_address,
                        .size = part->size,
                    });
    if (doubt != NULL)
        SESSION_PUT(sink, SESSION_NOTE, .note = {.image = number, .text = doubt->message});
}

static bool find_symbol(struct oprofile_image *image, uint64_t offset, struct symbol *symbol)
{
    if (image->asks_code && binary_function_at_offset(image->code, offset, symbol))
        return true;
    if (image->symbols == NULL) {
        *symbol = (struct symbol){
            .start = 0, .size = UINT64_MAX, .name = image->asks_code ? "[unknown]" : image->path};
        return true;
    }

    uint64_t elf_address;
    const struct symbol *found = layout_to_address(image->layout, offset, &elf_address)
                                     ? symtab_lookup(image->symbols, elf_address)
                                     : NULL;
    if (found != NULL)
        *symbol = (struct symbol){
            .start = found->start - elf_address + offset, .size = found->size, .name = found->name};
    return found != NULL;
}

void oprofile_image_name(struct oprofile_image *image, uint64_t offset, struct session_sink sink)
{
    struct symbol symbol;
    if (find_symbol(image, offset, &symbol) && idmap_add(&image->named, symbol.start, 0))
        SESSION_PUT(sink, SESSION_SYMBOL,
                    .symbol = {
                        .image = image->number,
                        .file_offset = symbol.start,
                        .size = symbol.size,
                        .name = symbol.name,
                    });
}
