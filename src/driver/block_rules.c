#include "driver/block_rules.h"

#include "driver/rule.h"

struct compilation {
    const struct unwind_arch *arch;
    GArray *rows;
    uint64_t block_address; /* the ELF address that the block's first byte would have */
};

static struct block_row row_for(const struct unwind_arch *arch, const struct rule *rule)
{
    struct block_row row = {.number = DRIVER_FIRST_RULE};
    return driver_rule_from(arch, rule, &row.rule) ? row
                                                   : (struct block_row){.number = DRIVER_TOO_HARD};
}

static void take_rule(void *context, uint64_t elf_address, const struct rule *rule)
{
    struct compilation *compilation = context;
    int64_t offset = (int64_t)(elf_address - compilation->block_address);
    if (offset >= DRIVER_BLOCK_SIZE)
        return;
    struct block_row row = rule != NULL ? row_for(compilation->arch, rule)
                                        : (struct block_row){.number = DRIVER_NO_RULE_YET};
    row.offset = (uint32_t)MAX(offset, 0);

    g_array_append_val(compilation->rows, row);
}

GArray *block_rules_compile(const struct code_image *image, unwind_table *table,
                            uint64_t file_offset)
{
    enum { USUAL_ROWS = 2048 };
    g_autoptr(GArray) rows = g_array_sized_new(FALSE, FALSE, sizeof(struct block_row), USUAL_ROWS);
    struct compilation compilation = {.arch = image->arch, .rows = rows};
    take_rule(&compilation, 0, NULL);

    uint64_t start = file_offset - file_offset % DRIVER_BLOCK_SIZE;
    ARRAY_FOR_EACH (struct code_segment, segment, image->layout) {
        uint64_t from = MAX(start, segment->file_offset);
        uint64_t to = MIN(start + DRIVER_BLOCK_SIZE, segment->file_offset + segment->size);
        compilation.block_address = segment->elf_address - segment->file_offset + start;
        if (from < to && !unwind_table_scan(table, compilation.block_address + (from - start),
                                            to - from, take_rule, &compilation))
            return NULL;
    }
    return g_steal_pointer(&rows);
}

/* What holds for one address without a stated rule is taken to hold for its function. */
bool block_rules_patch(const struct code_image *image, unwind_table *table, uint64_t file_offset,
                       struct block_patch *patch)
{
    *patch = (struct block_patch){.row.number = DRIVER_TOO_HARD};
    uint64_t elf_address;
    struct site site;
    if (!layout_to_address(image->layout, file_offset, &elf_address))
        return true;
    if (!unwind_table_examine(table, elf_address, &site))
        return false;

    bool has_rule = site.rule_origin == SITE_RULE_IMPLIED;
    if (has_rule)
        patch->row = row_for(image->arch, &site.rule);
    if (site.function_size != 0) {
        patch->start = site.function_start - elf_address + file_offset;
        patch->end = patch->start + site.function_size;
    } else if (has_rule) {
        patch->start = file_offset;
        patch->end = file_offset + 1;
    }
    return true;
}
