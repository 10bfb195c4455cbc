#include "record/arena.h"

#include "base/idmap.h"
#include "record/driver_rule.h"

enum { BLOCK_SIZE = 1 << DRIVER_BLOCK_BITS, BLOCKS_MAX = 1 << 14 };

/* It shares a key with the kind. */
enum { FP_OFFSET_MAX = 1 << 28 };

/* Adding a rule for one function copies its block. */
enum { PATCHES_MAX = 32 };

struct arena {
    struct driver_arena *shared;
    uint32_t rule_count, mapping_count, word_count;
    idmap rule_numbers;
    uint64_t rules_epoch; /* when they were last evicted */
    bool is_full;

    /* Of the block that is being made: */
    uint32_t *rows, row_count; /* at most one for each byte */
    uint64_t block_address;    /* the ELF address that its first byte would have */
};

void arena_empty_mappings(arena *self)
{
    /* A walk that sees anything written after this also sees the new epoch when it ends. */
    __atomic_add_fetch(&self->shared->epoch, 1, __ATOMIC_SEQ_CST);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    self->mapping_count = 0;
}

void arena_empty(arena *self)
{
    arena_empty_mappings(self);
    idmap_clear(&self->rule_numbers);
    *self = (arena){self->shared, DRIVER_FIRST_RULE, .word_count = 1,
                    .rules_epoch = self->shared->epoch, .rows = self->rows};
}

arena *arena_new(struct driver_arena *shared)
{
    arena *self = g_new(arena, 1);
    *self = (arena){shared, .rows = g_new(uint32_t, BLOCK_SIZE)};
    arena_empty(self);
    return self;
}

void arena_free(arena *self)
{
    idmap_clear(&self->rule_numbers);
    g_free(self->rows);
    g_free(self);
}

bool arena_is_full(const arena *self)
{
    return self->is_full;
}

/* Returns the index of the first, or 0. */
static uint32_t take_words(arena *self, uint32_t count)
{
    self->is_full |= count > DRIVER_WORDS - self->word_count;
    return self->is_full ? 0 : (self->word_count += count) - count;
}

static const struct image_lessons *directory_of(arena *self, struct code_image *image)
{
    struct image_lessons *lessons = &image->lessons;
    if (lessons->epoch == self->rules_epoch)
        return lessons;

    uint64_t count = 0;
    if (image->unwind_table != NULL &&
        unwind_table_arch(image->unwind_table) == unwind_arch_native()) {
        ARRAY_FOR_EACH (struct code_segment, segment, image->layout)
            count = MAX(count,
                        MIN((segment->file_offset + segment->size) / BLOCK_SIZE + 1, BLOCKS_MAX));
    }
    uint32_t directory = take_words(self, (uint32_t)count);
    *lessons = (struct image_lessons){self->rules_epoch, directory,
                                      directory != 0 ? (uint32_t)count : 0, 0};
    memset(&self->shared->words[directory], 0, lessons->block_count * sizeof(uint32_t));
    return lessons;
}

bool arena_add_mappings(arena *self, const GArray *mappings, struct driver_process *process)
{
    process->epoch = self->shared->epoch;
    process->first_mapping = self->mapping_count;
    process->mapping_count = mappings->len;
    if (process->mapping_count > DRIVER_MAPPINGS - self->mapping_count)
        return false;

    for (unsigned i = 0; i < process->mapping_count && !self->is_full; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        struct image_lessons lessons = mapping->image != NULL ? *directory_of(self, mapping->image)
                                                              : (struct image_lessons){0};
        self->shared->mappings[self->mapping_count++] =
            (struct driver_mapping){mapping->start, mapping->end, mapping->file_offset,
                                    lessons.directory, lessons.block_count};
    }
    return !self->is_full;
}

static uint32_t rule_number(arena *self, const struct rule *rule)
{
    struct driver_rule brief;
    if (!driver_rule_from(unwind_arch_native(), rule, &brief) || brief.fp < -FP_OFFSET_MAX ||
        brief.fp >= FP_OFFSET_MAX)
        return DRIVER_TOO_HARD;

    uint32_t *number =
        idmap_slot(&self->rule_numbers, idmap_pair((uint32_t)brief.cfa, (uint32_t)brief.link),
                   (uint32_t)brief.fp << 3 | brief.kind);
    if (*number == 0) {
        self->is_full |= self->rule_count == DRIVER_RULES;
        *number = self->is_full ? DRIVER_TOO_HARD : self->rule_count++;
        if (!self->is_full)
            self->shared->rules[*number] = brief;
    }
    return *number;
}

/* Rows come in order. Of several at one offset the last holds, and one that changes nothing is not
 * needed. */
static void add_row(arena *self, uint64_t offset, uint32_t number)
{
    uint32_t *rows = self->rows, count = self->row_count;
    while (count > 0 && rows[count - 1] >> 16 >= offset)
        count--;
    if (offset < BLOCK_SIZE && (count == 0 || (uint16_t)rows[count - 1] != number))
        rows[count++] = (uint32_t)offset << 16 | number;
    self->row_count = count;
}

static void take_rule(void *context, uint64_t elf_address, const struct rule *rule)
{
    arena *self = context;
    int64_t offset = (int64_t)(elf_address - self->block_address);
    if (offset < BLOCK_SIZE)
        add_row(self, (uint64_t)MAX(offset, 0),
                rule != NULL ? rule_number(self, rule) : DRIVER_UNTAUGHT);
}

static void publish_rows(arena *self, uint32_t *entry)
{
    if (self->row_count > DRIVER_BLOCK_ROWS)
        add_row(self, 0, DRIVER_TOO_HARD);
    uint32_t block = take_words(self, 1 + self->row_count);
    if (block == 0)
        return;
    self->shared->words[block] = self->row_count;
    memcpy(&self->shared->words[block + 1], self->rows, self->row_count * sizeof(uint32_t));
    __atomic_store_n(entry, block, __ATOMIC_RELEASE);
}

/* Returns the block's entry in its directory, or NULL. */
static uint32_t *entry_of(arena *self, struct code_image *image, uint64_t file_offset)
{
    const struct image_lessons *lessons = directory_of(self, image);
    return file_offset / BLOCK_SIZE < lessons->block_count
               ? &self->shared->words[lessons->directory + file_offset / BLOCK_SIZE]
               : NULL;
}

void arena_add_block(arena *self, struct code_image *image, uint64_t file_offset)
{
    uint32_t *entry = entry_of(self, image, file_offset);
    if (entry == NULL || *entry != 0 || self->is_full)
        return;

    uint64_t start = file_offset / BLOCK_SIZE * BLOCK_SIZE;
    add_row(self, 0, DRIVER_UNTAUGHT);
    ARRAY_FOR_EACH (struct code_segment, segment, image->layout) {
        uint64_t from = MAX(start, segment->file_offset),
                 to = MIN(start + BLOCK_SIZE, segment->file_offset + segment->size);
        self->block_address = segment->elf_address - segment->file_offset + start;
        if (from < to)
            unwind_table_scan(image->unwind_table, self->block_address + (from - start), to - from,
                              take_rule, self);
    }
    publish_rows(self, entry);
}

void arena_add_address(arena *self, struct code_image *image, uint64_t file_offset)
{
    arena_add_block(self, image, file_offset);
    uint32_t *entry = entry_of(self, image, file_offset);
    if (entry == NULL || *entry == 0)
        return;

    uint32_t *rows = &self->shared->words[*entry + 1], count = rows[-1], at = 0;
    uint64_t offset = file_offset % BLOCK_SIZE, elf_address;
    while (at + 1 < count && rows[at + 1] >> 16 <= offset)
        at++;
    if ((uint16_t)rows[at] != DRIVER_UNTAUGHT)
        return;

    const struct rule *rule = layout_to_address(image->layout, file_offset, &elf_address)
                                  ? unwind_table_lookup(image->unwind_table, elf_address)
                                  : NULL;
    struct symbol function = {file_offset, 1, ""};
    bool has_extent = code_image_function_at(image, file_offset, &function);
    if ((rule == NULL && !has_extent) || image->lessons.patches++ >= PATCHES_MAX) {
        __atomic_store_n(&rows[at], rows[at] | DRIVER_TOO_HARD, __ATOMIC_RELAXED);
        return;
    }

    /* What holds for one address without a stated rule holds for its function, as far as the gap
     * goes. */
    uint64_t block_start = file_offset - offset,
             gap_end = at + 1 < count ? rows[at + 1] >> 16 : BLOCK_SIZE;
    self->row_count = at + 1;
    memcpy(self->rows, rows, self->row_count * sizeof *rows);
    add_row(self, MAX(function.start, block_start + (rows[at] >> 16)) - block_start,
            rule != NULL ? rule_number(self, rule) : DRIVER_TOO_HARD);
    add_row(self, MIN(function.start + function.size - block_start, gap_end), DRIVER_UNTAUGHT);
    while (++at < count)
        add_row(self, rows[at] >> 16, (uint16_t)rows[at]);
    publish_rows(self, entry);
}
