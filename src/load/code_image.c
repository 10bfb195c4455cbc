#include "load/code_image.h"

#include "load/image_file.h"

struct code_image *code_image_new(enum session_image_kind kind, const char *path)
{
    struct code_image *image = g_new(struct code_image, 1);
    *image = (struct code_image){
        .references = 1,
        .id = (uint64_t)g_random_int() << 32 | g_random_int(),
        .kind = kind,
        .path = g_strdup(path),
    };
    return image;
}

struct code_image *code_image_ref(const struct code_image *image)
{
    struct code_image *shared = (struct code_image *)image;
    if (shared != NULL)
        refcount_take(&shared->references);
    return shared;
}

void code_image_unref(struct code_image *image)
{
    if (image == NULL || !refcount_drop(&image->references))
        return;
    if (image->file != NULL)
        image_file_close(image->file);
    g_clear_pointer(&image->layout, g_array_unref);
    runtime_exports_free(image->runtime_exports);
    g_free(image->path);
    g_free(image->problem);
    g_free(image);
}
