/* The table, .gopclntab, is a header and five parts: the functions' names; for each unit, where the
 * names of its files are; those names; runs of (value, length of code); and the functions, which
 * are first indexed by address. Addresses count from the start of Go's part of the text. */
#include "image/go_table.h"

#include "image/elf_symbols.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
enum { FLAG_TOP_FRAME = 1 << 0, FLAG_WRITES_SP = 1 << 1 };
enum { INDEX_ENTRY_SIZE = 8, RUNS_MAX = 1 << 20 };
enum part { NAMES, UNITS, FILE_NAMES, RUNS, FUNCTIONS, PARTS };

struct go_table {
    uint32_t magic;
    unsigned instruction_size;
    uint64_t function_count, text_address;
    struct cursor parts[PARTS];
};

/* Steps through the values that one property has in one function. */
struct runs {
    struct cursor bytes;
    unsigned instruction_size, count;
    uint32_t value;
    uint64_t start, end; /* offsets of the code that has it */
};

static struct cursor at(struct cursor part, uint64_t offset)
{
    cursor_bytes(&part, offset);
    return part;
}

static uint32_t number_at(struct cursor part, uint64_t offset)
{
    cursor_bytes(&part, offset);
    return cursor_u32(&part);
}

static const char *text_at(struct cursor part, uint64_t offset)
{
    cursor_bytes(&part, offset);
    part = cursor_take(&part, MIN(cursor_left(&part), SYMBOL_NAME_MAX));
    return cursor_string(&part);
}

static bool read_header(go_table *table, struct cursor bytes, unsigned word_size)
{
    struct cursor header = bytes;
    table->magic = cursor_u32(&header);
    if ((table->magic != MAGIC_1_18 && table->magic != MAGIC_1_20) || cursor_u16(&header) != 0)
        return false;
    table->instruction_size = cursor_u8(&header);
    if (cursor_u8(&header) != word_size)
        return false;
    table->function_count = cursor_uint(&header, word_size);
    cursor_uint(&header, word_size); /* how many files there are */
    table->text_address = cursor_uint(&header, word_size);

    for (enum part part = 0; part < PARTS; part++)
        table->parts[part] = at(bytes, cursor_uint(&header, word_size));
    return !header.failed && table->instruction_size != 0 && table->function_count != 0 &&
           table->function_count < cursor_left(&table->parts[FUNCTIONS]) / INDEX_ENTRY_SIZE;
}

/* Another linker than Go's merges the table into a larger section. Returns its address, or 0. */
static uint64_t find_header(go_table *table, elf_file *file)
{
    static const char *const names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct elf_section section;
        if (!elf_file_section(file, names[i], &section))
            continue;
        for (; cursor_left(&section.bytes) > 0; cursor_bytes(&section.bytes, section.word_size)) {
            if (read_header(table, section.bytes, section.word_size))
                return section.elf_address + cursor_offset(&section.bytes);
        }
    }
    return 0;
}

/* Returns a copy of a section of data, with the addresses that the loader would fill in. */
static GBytes *relocated(elf_file *file, const struct elf_section *section)
{
    size_t size = cursor_left(&section->bytes);
    uint8_t *copy = g_memdup2(section->bytes.at, size);
    Elf_Data *relocations =
        elf_file_data(file, elf_file_find(file, ".rela.dyn") ?: elf_file_find(file, ".rela"));

    GElf_Rela relocation;
    for (int i = 0; elf_relocation_get(relocations, i, &relocation); i++) {
        uint64_t offset = relocation.r_offset - section->elf_address;
        uint64_t value = section->bytes.big_endian ? GUINT64_TO_BE(relocation.r_addend)
                                                   : GUINT64_TO_LE(relocation.r_addend);
        if (GELF_R_SYM(relocation.r_info) == 0 && section->word_size == sizeof value &&
            offset < size && size - offset >= sizeof value)
            memcpy(copy + offset, &value, sizeof value);
    }
    return g_bytes_new_take(copy, size);
}

/* The header lacks the start of the text if that is left to the loader, and since Go 1.26. The
 * runtime's record of the module has it, and begins with the address of the header. */
static uint64_t find_text(elf_file *file, uint64_t header_address)
{
    enum { TEXT_FIELD = 22 };
    struct elf_section section;
    if (!elf_file_section(file, ".go.module", &section) &&
        !elf_file_section(file, ".noptrdata", &section))
        return 0;

    g_autoptr(GBytes) bytes = relocated(file, &section);
    struct cursor words = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    words.big_endian = section.bytes.big_endian;
    while (cursor_left(&words) > 0) {
        struct cursor text = at(words, (uint64_t)TEXT_FIELD * section.word_size);
        if (cursor_uint(&words, section.word_size) == header_address)
            return cursor_uint(&text, section.word_size);
    }
    return 0;
}

go_table *go_table_new(elf_file *file)
{
    go_table table;
    if (elf_file_find(file, ".go.buildinfo") == NULL && elf_file_find(file, ".gopclntab") == NULL)
        return NULL;
    uint64_t header_address = find_header(&table, file);
    if (header_address == 0)
        return NULL;
    table.text_address = table.text_address ?: find_text(file, header_address);
    return table.text_address != 0 ? g_memdup2(&table, sizeof table) : NULL;
}

void go_table_free(go_table *table)
{
    g_free(table);
}

static struct runs runs_at(const go_table *table, uint32_t offset)
{
    struct runs runs = {at(table->parts[RUNS], offset), table->instruction_size,
                        .value = UINT32_MAX};
    if (offset == 0)
        cursor_fail(&runs.bytes);
    return runs;
}

/* Each is a change of the value, with its sign in the lowest bit, and a number of instructions. */
static bool next_run(struct runs *runs)
{
    uint32_t change = (uint32_t)cursor_uleb(&runs->bytes);
    if ((change == 0 && runs->count > 0) || runs->count++ == RUNS_MAX)
        return false;
    runs->value += (change >> 1) ^ -(change & 1);
    runs->start = runs->end;
    runs->end += (uint32_t)cursor_uleb(&runs->bytes) * (uint64_t)runs->instruction_size;
    return !runs->bytes.failed;
}

static bool value_at(struct runs runs, uint64_t offset, uint32_t *value)
{
    while (next_run(&runs)) {
        if (offset < runs.end) {
            *value = runs.value;
            return true;
        }
    }
    return false;
}

static void read_function(const go_table *table, struct cursor record, struct go_function *function)
{
    cursor_u32(&record); /* its start, again */
    function->symbol.name = text_at(table->parts[NAMES], cursor_u32(&record));
    cursor_u64(&record); /* the size of its arguments, and where deferred calls return */
    function->frame_sizes = cursor_u32(&record);
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    cursor_u32(&record); /* how many more properties it has */
    function->unit = cursor_u32(&record);
    cursor_bytes(&record, table->magic == MAGIC_1_20 ? 5 : 1); /* its first line, and its kind */

    uint8_t flags = cursor_u8(&record);
    function->is_top_frame = (flags & FLAG_TOP_FRAME) != 0;
    function->switches_stacks = (flags & FLAG_WRITES_SP) != 0;
}

bool go_table_function_at(const go_table *table, uint64_t elf_address, struct go_function *function)
{
    if (table == NULL)
        return false;
    struct cursor index = table->parts[FUNCTIONS];
    uint64_t offset = elf_address - table->text_address, low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        *(number_at(index, middle * INDEX_ENTRY_SIZE) <= offset ? &low : &high) = middle;
    }

    /* One more entry marks the end of the last function. */
    struct cursor entry = at(index, low * INDEX_ENTRY_SIZE);
    uint32_t start = cursor_u32(&entry), record = cursor_u32(&entry), end = cursor_u32(&entry);
    if (offset < start || offset >= end)
        return false;
    function->symbol = (struct symbol){table->text_address + start, end - start, ""};
    read_function(table, at(index, record), function);
    return true;
}

void go_table_scan(const go_table *table, uint64_t elf_address, uint64_t size,
                   void (*visit)(void *context, const struct go_function *function), void *context)
{
    if (table == NULL)
        return;

    /* Each function ends where the next one starts. */
    uint64_t at = MAX(elf_address, table->text_address + number_at(table->parts[FUNCTIONS], 0));
    struct go_function function;
    while (at - elf_address < size && go_table_function_at(table, at, &function)) {
        visit(context, &function);
        if (__builtin_add_overflow(function.symbol.start, function.symbol.size, &at))
            return;
    }
}

GArray *go_table_frame_sizes(const go_table *table, const struct go_function *function)
{
    GArray *rows = ARRAY_NEW(struct go_frame_size);
    for (struct runs runs = runs_at(table, function->frame_sizes);
         next_run(&runs) && runs.start < function->symbol.size;) {
        struct go_frame_size row = {(uint32_t)runs.start, (int32_t)runs.value};
        g_array_append_val(rows, row);
    }
    return rows;
}

bool go_table_line_at(const go_table *table, uint64_t elf_address, const char **file,
                      uint32_t *line)
{
    struct go_function function;
    uint32_t number;
    if (!go_table_function_at(table, elf_address, &function))
        return false;
    uint64_t offset = elf_address - function.symbol.start;
    if (!value_at(runs_at(table, function.files), offset, &number) ||
        !value_at(runs_at(table, function.lines), offset, line))
        return false;

    uint64_t slot = ((uint64_t)function.unit + number) * sizeof(uint32_t);
    *file = text_at(table->parts[FILE_NAMES], number_at(table->parts[UNITS], slot));
    return slot < cursor_left(&table->parts[UNITS]) && **file != '\0';
}
