#include "track/moved_text.h"

#include "track/code_image.h"

static bool is_copy_of(const struct mapping *text, const uint8_t *excerpt, struct mapping *mapping)
{
    struct code_image *image = text != NULL ? text->image : NULL;
    if (image == NULL || image->binary == NULL)
        return false;

    uint64_t file_offset = text->file_offset + (mapping->start - text->start), elf_address;
    uint8_t original[TASK_EXCERPT_SIZE];
    if (!layout_to_address(image->layout, file_offset, &elf_address) ||
        !elf_file_read_code(binary_file(image->binary), elf_address, original, sizeof original) ||
        memcmp(original, excerpt, sizeof original) != 0)
        return false;

    mapping->image = image;
    mapping->file_offset = file_offset;
    return true;
}

void moved_text_recognize(const address_space *space, const uint8_t excerpt[TASK_EXCERPT_SIZE],
                          struct mapping *mapping)
{
    bool is_blank = memcmp(excerpt, excerpt + 1, TASK_EXCERPT_SIZE - 1) == 0;
    const uint64_t neighbours[] = {mapping->start, mapping->start - 1, mapping->end};
    for (size_t i = 0; !is_blank && i < G_N_ELEMENTS(neighbours); i++) {
        if (is_copy_of(address_space_find(space, neighbours[i]), excerpt, mapping))
            return;
    }
}
