#include "track/code_image.h"

struct code_image *code_image_new(enum session_image_kind kind, const char *path)
{
    struct code_image *image = g_new0(struct code_image, 1);
    image->kind = kind;
    image->path = g_strdup(path);
    image->runtime = kind == IMAGE_FILE ? runtime_of_image(path) : RUNTIME_NONE;
    return image;
}

struct code_image *code_image_new_elf(enum session_image_kind kind, const char *path,
                                      elf_file *file)
{
    struct code_image *image = code_image_new(kind, path);
    const struct elf_facts *facts = elf_file_facts(file);

    g_strlcpy(image->build_id.hex, facts->build_id, sizeof image->build_id.hex);
    image->layout = g_array_copy((GArray *)facts->layout);
    image->binary = binary_new(file, path);
    image->unwind_table = unwind_table_new(image->binary);
    return image;
}

void code_image_free(void *data)
{
    struct code_image *image = data;
    if (image == NULL)
        return;
    g_free(image->path);
    g_clear_pointer(&image->layout, g_array_unref);
    unwind_table_free(image->unwind_table);
    binary_free(image->binary);
    symtab_free(image->symbols);
    g_free(image->problem);
    g_free(image);
}

void code_image_forget(struct code_image *image)
{
    if (image->binary == NULL || elf_file_changed(binary_file(image->binary)))
        return;
    unwind_table_free(image->unwind_table);
    binary_forget(image->binary);
    image->unwind_table = unwind_table_new(image->binary);
}

bool code_image_function_at(struct code_image *image, uint64_t file_offset, struct symbol *function)
{
    if (image->symbols != NULL) {
        const struct symbol *found = symtab_lookup(image->symbols, file_offset);
        if (found != NULL)
            *function = *found;
        return found != NULL;
    }
    return image->binary != NULL && binary_function_at_offset(image->binary, file_offset, function);
}

const char *code_image_problem(const struct code_image *image)
{
    if (image->binary != NULL && elf_file_changed(binary_file(image->binary)))
        return "it was overwritten while it was being profiled; replace files by renaming, as "
               "install(1) does, and record again";
    return image->problem;
}
