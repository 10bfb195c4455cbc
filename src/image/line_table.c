#include "image/line_table.h"

#include "image/dwarf_file.h"
#include "image/line_header.h"
#include "image/symtab.h"

#include <dwarf.h>

/* Scopes that are nested deeper are not looked into. */
enum { NESTING_MAX = 256 };

/* Stands for an address range of one thing in a list. */
struct extent {
    uint64_t start, end;
    uint32_t index;
};

struct inlined_call {
    Dwarf_Die die;
    uint32_t caller; /* 1 + the index of the call that this one lies in, or 0 */
};

struct function {
    Dwarf_Die die;
    GArray *calls, *extents; /* of inlined_call, outer before inner; NULL until needed */
};

struct unit {
    Dwarf_Die die; /* zeroed if it has only lines */
    Dwarf_Lines *lines;
    size_t line_count;
    GArray *functions, *extents; /* NULL until needed */
};

struct line_table {
    dwarf_file *source;     /* or NULL */
    const go_table *go;     /* likewise */
    struct cursor programs; /* .debug_line */
    GArray *units, *extents;
    GStringChunk *paths;
    bool has_code_at_zero;
};

static void clear_function(void *data)
{
    struct function *function = data;
    g_clear_pointer(&function->calls, g_array_unref);
    g_clear_pointer(&function->extents, g_array_unref);
}

static void clear_unit(void *data)
{
    struct unit *unit = data;
    g_clear_pointer(&unit->functions, g_array_unref);
    g_clear_pointer(&unit->extents, g_array_unref);
}

void line_table_free(line_table *table)
{
    if (table == NULL)
        return;
    g_array_unref(table->units);
    g_array_unref(table->extents);
    g_string_chunk_free(table->paths);
    dwarf_file_free(table->source);
    g_free(table);
}

/* Returns whether there were any. Linkers move the ranges of discarded code to address 0. */
static bool add_extents(const line_table *table, GArray *extents, Dwarf_Die *die, uint32_t index)
{
    unsigned before = extents->len;
    struct extent extent = {.index = index};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &extent.start, &extent.end)) > 0;) {
        if ((extent.start != 0 || table->has_code_at_zero) && extent.start < extent.end)
            g_array_append_val(extents, extent);
    }
    return extents->len > before;
}

static const struct extent *find_extent(const GArray *extents, uint64_t address)
{
    size_t count = ARRAY_COUNT_AT_MOST(extents, struct extent, address);
    const struct extent *last =
        count > 0 ? &g_array_index(extents, struct extent, count - 1) : NULL;
    return last != NULL && address < last->end ? last : NULL;
}

/* clang writes no .debug_aranges, so ask each unit. */
static void index_units(line_table *table)
{
    struct unit unit = {0};
    Dwarf_CU *at = NULL;
    while (dwarf_get_units(table->source->dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0) {
        if (add_extents(table, table->extents, &unit.die, table->units->len))
            g_array_append_val(table->units, unit);
    }
}

static uint64_t address_of_line(const struct unit *unit, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(unit->lines, index), &address);
    return address;
}

/* OProfile's files of JIT code have lines, and no units that say where they lie. */
static void index_bare_lines(line_table *table)
{
    struct unit unit = {0};
    Dwarf_CU *hint = NULL;
    for (Dwarf_Off at = 0; dwarf_next_lines(table->source->dwarf, at, &at, &hint, NULL, NULL,
                                            &unit.lines, &unit.line_count) == 0;) {
        if (unit.line_count == 0)
            continue;
        struct extent extent = {
            .start = address_of_line(&unit, 0),
            .end = address_of_line(&unit, unit.line_count - 1) + 1,
            .index = table->units->len,
        };
        g_array_append_val(table->extents, extent);
        g_array_append_val(table->units, unit);
    }
}

line_table *line_table_new(elf_file *file, const go_table *go, struct debug_search search)
{
    struct elf_section programs = {0};
    bool has_lines = file != NULL && elf_file_section(file, ".debug_line", &programs);
    dwarf_file *source = has_lines ? dwarf_file_open(file, search) : NULL;
    if (source == NULL && go == NULL)
        return NULL;

    line_table *table = g_new(line_table, 1);
    *table = (line_table){
        .source = source,
        .go = go,
        .programs = programs.bytes,
        .units = ARRAY_NEW(struct unit),
        .extents = ARRAY_NEW(struct extent),
        .paths = g_string_chunk_new(4096),
        .has_code_at_zero = has_lines && elf_file_facts(file)->header.e_type == ET_REL,
    };
    g_array_set_clear_func(table->units, clear_unit);
    if (source != NULL)
        index_units(table);
    if (source != NULL && table->units->len == 0)
        index_bare_lines(table);
    array_sort_by_first_word(table->extents);
    return table;
}

const dwarf_file *line_table_source(const line_table *table)
{
    return table->source;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_MAX */
static void find_functions(line_table *table, struct unit *unit, Dwarf_Die *scope, unsigned depth)
{
    struct function function = {0};
    Dwarf_Die *die = &function.die;
    if (depth > NESTING_MAX || dwarf_child(scope, die) != 0)
        return;

    /* A lambda lies in a class in a function, and Rust's methods lie in their types. */
    do {
        if (dwarf_tag(die) == DW_TAG_subprogram &&
            add_extents(table, unit->extents, die, unit->functions->len))
            g_array_append_val(unit->functions, function);
        if (dwarf_tag(die) != DW_TAG_inlined_subroutine)
            find_functions(table, unit, die, depth + 1);
    } while (dwarf_siblingof(die, die) == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_MAX */
static void find_calls(line_table *table, struct function *function, Dwarf_Die *scope,
                       uint32_t caller, unsigned depth)
{
    struct inlined_call call = {.caller = caller};
    if (depth > NESTING_MAX || dwarf_child(scope, &call.die) != 0)
        return;

    do {
        int tag = dwarf_tag(&call.die);
        if (tag == DW_TAG_inlined_subroutine) {
            add_extents(table, function->extents, &call.die, function->calls->len);
            g_array_append_val(function->calls, call);
            find_calls(table, function, &call.die, function->calls->len, depth + 1);
        } else if (tag != DW_TAG_subprogram) {
            find_calls(table, function, &call.die, caller, depth + 1);
        }
    } while (dwarf_siblingof(&call.die, &call.die) == 0);
}

static void load_unit(line_table *table, struct unit *unit)
{
    unit->functions = ARRAY_NEW(struct function);
    unit->extents = ARRAY_NEW(struct extent);
    g_array_set_clear_func(unit->functions, clear_function);
    if (unit->die.cu == NULL)
        return;

    if (dwarf_getsrclines(&unit->die, &unit->lines, &unit->line_count) != 0)
        unit->line_count = 0;
    Dwarf_Die scopes = dwarf_file_scopes(table->source, &unit->die);
    find_functions(table, unit, &scopes, 0);
    array_sort_by_first_word(unit->extents);
}

/* Of several rows for one address, the last describes the instruction. */
static Dwarf_Line *find_line(const struct unit *unit, uint64_t address)
{
    size_t low = 0;
    for (size_t high = unit->line_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address_of_line(unit, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }

    Dwarf_Line *line = low > 0 ? dwarf_onesrcline(unit->lines, low - 1) : NULL;
    bool is_end = true;
    dwarf_lineendsequence(line, &is_end);
    return is_end ? NULL : line;
}

static const char *full_path(line_table *table, struct unit *unit, const char *path)
{
    Dwarf_Attribute attribute;
    if (path[0] == '/' || unit->die.cu == NULL)
        return path;

    /* libdw has already put the directory before the files that are directly in it. */
    const char *directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (directory == NULL || (g_str_has_prefix(path, directory) && path[strlen(directory)] == '/'))
        return path;
    g_autofree char *joined = g_build_filename(directory, path, NULL);
    return g_string_chunk_insert_const(table->paths, joined);
}

/* Returns 1 + the index of the innermost call that holds `address`, or 0. */
static uint32_t find_call(line_table *table, struct function *function, uint64_t address)
{
    if (function->calls == NULL) {
        function->calls = ARRAY_NEW(struct inlined_call);
        function->extents = ARRAY_NEW(struct extent);
        find_calls(table, function, &function->die, 0, 0);
    }

    for (unsigned i = function->extents->len; i-- > 0;) {
        const struct extent *extent = &g_array_index(function->extents, struct extent, i);
        if (address - extent->start < extent->end - extent->start)
            return extent->index + 1;
    }
    return 0;
}

static const char *name_of(const line_table *table, Dwarf_Die *die)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        Dwarf_Attribute attribute;
        const char *name =
            dwarf_formstring(dwarf_file_inherited(table->source, die, kinds[i], &attribute));
        if (name != NULL && strnlen(name, SYMBOL_NAME_MAX) < SYMBOL_NAME_MAX)
            return name;
    }
    return "[unknown]";
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned kind)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, kind, &attribute), &number);
    return number;
}

static struct source_place call_site(line_table *table, struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->die, &files, NULL);
    const char *file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
    return (struct source_place){
        .file = file != NULL ? full_path(table, unit, file) : "???",
        .line = (uint32_t)number_of(call, DW_AT_call_line),
        .inlined = NULL,
    };
}

static struct unit *unit_at(line_table *table, uint64_t elf_address)
{
    const struct extent *extent = find_extent(table->extents, elf_address);
    if (extent == NULL)
        return NULL;
    struct unit *unit = &g_array_index(table->units, struct unit, extent->index);
    if (unit->functions == NULL)
        load_unit(table, unit);
    return unit;
}

void line_table_lookup(line_table *table, uint64_t elf_address, GArray *places)
{
    g_array_set_size(places, 0);
    struct unit *unit = unit_at(table, elf_address);
    struct source_place place = {0};
    if (unit == NULL && go_table_line_at(table->go, elf_address, &place.file, &place.line))
        g_array_append_val(places, place);
    if (unit == NULL)
        return;

    Dwarf_Line *row = find_line(unit, elf_address);
    const char *file = dwarf_linesrc(row, NULL, NULL);
    int line;
    if (file == NULL || dwarf_lineno(row, &line) != 0)
        return;
    place = (struct source_place){
        .file = full_path(table, unit, file), .line = (uint32_t)line, .inlined = NULL};

    const struct extent *extent = find_extent(unit->extents, elf_address);
    struct function *function =
        extent != NULL ? &g_array_index(unit->functions, struct function, extent->index) : NULL;
    for (uint32_t number = function ? find_call(table, function, elf_address) : 0; number != 0;) {
        struct inlined_call *call =
            &g_array_index(function->calls, struct inlined_call, number - 1);
        place.inlined = name_of(table, &call->die);
        g_array_append_val(places, place);
        place = call_site(table, unit, &call->die);
        number = call->caller;
    }
    g_array_append_val(places, place);
}

static bool is_file(line_table *table, struct unit *unit, const char *path, const char *file)
{
    return path != NULL && g_str_has_suffix(file, path) &&
           g_str_equal(full_path(table, unit, path), file);
}

static void mark_rows(line_table *table, struct unit *unit, const char *file, GArray *marks)
{
    const char *last_path = NULL;
    bool is_wanted = false;
    for (size_t i = 0; i < unit->line_count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(unit->lines, i);
        const char *path = dwarf_linesrc(row, NULL, NULL);
        if (path != last_path)
            is_wanted = is_file(table, unit, last_path = path, file);

        int line, column;
        if (is_wanted && dwarf_lineno(row, &line) == 0 && dwarf_linecol(row, &column) == 0)
            g_array_append_vals(marks,
                                &(struct source_mark){.line = (uint32_t)line,
                                                      .column = (uint32_t)column,
                                                      .name = NULL},
                                1);
    }
}

/* dwarf_decl_file() aborts on half a unit. A number that is inherited from another unit is of no
 * use. */
static const char *declaring_file(const line_table *table, struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_file_inherited(table->source, die, DW_AT_decl_file, &attribute),
                        &number) != 0 ||
        attribute.cu != die->cu || dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number, NULL, NULL);
}

static void mark_functions(line_table *table, struct unit *unit, const char *file, GArray *marks)
{
    ARRAY_FOR_EACH (struct function, function, unit->functions) {
        Dwarf_Die *die = &function->die;
        Dwarf_Attribute attribute;
        Dwarf_Word line;
        if (dwarf_file_inherited(table->source, die, DW_AT_artificial, &attribute) != NULL ||
            dwarf_formudata(dwarf_file_inherited(table->source, die, DW_AT_decl_line, &attribute),
                            &line) != 0 ||
            !is_file(table, unit, declaring_file(table, unit, die), file))
            continue;
        struct source_mark mark = {
            .line = (uint32_t)line,
            .column = 0,
            .name =
                dwarf_formstring(dwarf_file_inherited(table->source, die, DW_AT_name, &attribute)),
        };
        g_array_append_val(marks, mark);
    }
}

const uint8_t *line_table_describe_source(line_table *table, uint64_t elf_address, const char *file,
                                          GArray *marks)
{
    struct unit *unit = unit_at(table, elf_address);
    Dwarf_Files *files;
    size_t count;
    if (unit == NULL || unit->die.cu == NULL || dwarf_getsrcfiles(&unit->die, &files, &count) != 0)
        return NULL;
    mark_rows(table, unit, file, marks);
    mark_functions(table, unit, file, marks);

    struct cursor program = table->programs;
    cursor_seek(&program, number_of(&unit->die, DW_AT_stmt_list));
    for (size_t i = 0; i < count; i++) {
        if (is_file(table, unit, dwarf_filesrc(files, i, NULL, NULL), file))
            return line_header_md5(program, i);
    }
    return NULL;
}
