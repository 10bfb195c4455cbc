#include "track/anonymous.h"

#include "track/code_image.h"

/* On x86-64: sub $8, %rsp; call *%rcx; add $8, %rsp; ret. It keeps no frame, and has no rules. */
static const uint8_t trampoline[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd1,
                                     0x48, 0x83, 0xc4, 0x08, 0xc3};
enum { AFTER_SUB = 4, AT_RET = 10, RSP = 7, RIP = 16 };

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

void anonymous_recognize(const address_space *space, const uint8_t excerpt[TASK_EXCERPT_SIZE],
                         struct mapping *mapping)
{
    bool is_blank = memcmp(excerpt, excerpt + 1, TASK_EXCERPT_SIZE - 1) == 0;
    const uint64_t neighbours[] = {mapping->start, mapping->start - 1, mapping->end};
    for (size_t i = 0; !is_blank && i < G_N_ELEMENTS(neighbours); i++) {
        if (is_copy_of(address_space_find(space, neighbours[i]), excerpt, mapping))
            return;
    }

    const uint8_t *end = excerpt + TASK_EXCERPT_SIZE;
    const uint8_t *first = memmem(excerpt, TASK_EXCERPT_SIZE, trampoline, sizeof trampoline);
    const uint8_t *second =
        first != NULL ? memmem(first + 1, (size_t)(end - first - 1), trampoline, sizeof trampoline)
                      : NULL;
    if (second != NULL) {
        mapping->first_trampoline = mapping->start + (uint64_t)(first - excerpt);
        mapping->stride = (uint32_t)(second - first);
    }
}

const struct rule *anonymous_trampoline_rule(const struct mapping *mapping,
                                             uint64_t runtime_address)
{
    static const struct rule rules[] = {
        {{NULL, 8, RECIPE_REGISTER, .base = RSP},
         RIP,
         .count = 1,
         .recipes = {{NULL, -8, RECIPE_AT_CFA, .column = RIP}}},
        {{NULL, 16, RECIPE_REGISTER, .base = RSP},
         RIP,
         .count = 1,
         .recipes = {{NULL, -8, RECIPE_AT_CFA, .column = RIP}}},
    };
    uint64_t offset =
        (runtime_address + mapping->stride - mapping->first_trampoline) % mapping->stride;
    return &rules[offset >= AFTER_SUB && offset < AT_RET];
}
