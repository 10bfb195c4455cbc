#include "image/line_table.h"

#include "base/text.h"
#include "image/dwarf_file.h"
#include "image/line_program.h"
#include "image/symtab.h"

#include <dwarf.h>

/* Compilers write this attribute on an inlined call, but <dwarf.h> lacks it. */
enum { AT_GNU_DISCRIMINATOR = 0x2136 };

/* Scopes that are nested deeper are not looked into. */
enum { NESTING_MAX = 256 };

/* So many ranges of units are looked through for one address. */
enum { OVERLAPPING_UNITS_MAX = 4096 };

/* Stands for an address range of one thing in a list. */
struct extent {
    struct code_extent code;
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
    Dwarf_Die die;               /* zeroed if it has only lines */
    line_program *program;       /* NULL until needed, or if it has none */
    GArray *functions, *extents; /* NULL until needed */
    Dwarf_Die scopes;            /* the entry that the functions are under */
    bool has_nested_functions;   /* `functions` has those below the top level too */
};

struct line_table {
    dwarf_file *source; /* or NULL */
    const go_table *go; /* likewise */
    struct elf_range go_function_data;
    struct line_sections sections;
    GHashTable *programs; /* by offset in .debug_line, since units may share one */
    GArray *units, *extents;
    GArray *reaches; /* for each of `extents`, the highest end among it and those before it */
    GStringChunk *paths;
    linked_code *code; /* NULL if all the lines are to be believed */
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
    g_array_unref(table->reaches);
    linked_code_free(table->code);
    g_hash_table_unref(table->programs);
    g_string_chunk_free(table->paths);
    dwarf_file_free(table->source);
    g_free(table);
}

/* Returns whether there were any. Those that lie outside the code are left out. */
static bool add_extents(const line_table *table, GArray *extents, Dwarf_Die *die, uint32_t index)
{
    unsigned before = extents->len;
    struct extent extent = {.index = index};
    Dwarf_Addr base;
    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(die, at, &base, &extent.code.start, &extent.code.end)) > 0;) {
        if (linked_code_holds(table->code, extent.code))
            g_array_append_val(extents, extent);
    }
    return extents->len > before;
}

static const struct extent *find_extent(const GArray *extents, uint64_t address)
{
    size_t count = ARRAY_COUNT_AT_MOST(extents, struct extent, address);
    const struct extent *last =
        count > 0 ? &g_array_index(extents, struct extent, count - 1) : NULL;
    return last != NULL && address < last->code.end ? last : NULL;
}

/* clang writes no .debug_aranges, so ask each unit. Returns whether any says where it lies, even if
 * its code was dropped. */
static bool index_units(line_table *table)
{
    bool has_ranges = false;
    struct unit unit = {0};
    Dwarf_CU *at = NULL;
    while (dwarf_get_units(table->source->dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0) {
        if (add_extents(table, table->extents, &unit.die, table->units->len))
            g_array_append_val(table->units, unit);
        has_ranges |=
            dwarf_hasattr(&unit.die, DW_AT_high_pc) || dwarf_hasattr(&unit.die, DW_AT_ranges);
    }
    return has_ranges;
}

/* Several units may describe the one copy of a function that the linker kept. It belongs to the
 * first of those units. */
static void arrange_units(line_table *table)
{
    array_sort_by_first_word(table->extents);
    struct extent *extents = (void *)table->extents->data;
    unsigned kept = 0;
    uint64_t reach = 0;
    for (unsigned i = 0; i < table->extents->len; i++) {
        struct extent extent = extents[i];
        if (kept > 0 && extent.code.start == extents[kept - 1].code.start &&
            extent.code.end == extents[kept - 1].code.end)
            continue;
        extents[kept++] = extent;
        reach = MAX(reach, extent.code.end);
        g_array_append_val(table->reaches, reach);
    }
    g_array_set_size(table->extents, kept);
}

static const char *directory_of(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

/* Returns NULL if the program is damaged. */
static line_program *program_at(line_table *table, uint64_t offset, const char *unit_directory)
{
    void *program;
    if (!g_hash_table_lookup_extended(table->programs, &offset, NULL, &program)) {
        program = line_program_read(&table->sections, offset, unit_directory, table->code);
        g_hash_table_insert(table->programs, g_memdup2(&offset, sizeof offset), program);
    }
    return program;
}

static line_program *program_of(line_table *table, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return NULL;
    return program_at(table, offset, directory_of(unit));
}

/* OProfile's files of JIT code have lines, and no units that say where they lie. */
static void index_bare_lines(line_table *table)
{
    /* A program that has a unit is read by way of that, so that its paths get the directory. */
    Dwarf_Die die;
    Dwarf_CU *at = NULL;
    while (dwarf_get_units(table->source->dwarf, at, &at, NULL, NULL, &die, NULL) == 0)
        program_of(table, &die);

    uint64_t offset = 0;
    do {
        struct unit unit = {.program = program_at(table, offset, NULL)};
        struct extent extent = {.index = table->units->len};
        if (unit.program != NULL &&
            line_program_span(unit.program, &extent.code.start, &extent.code.end)) {
            extent.code.end++;
            g_array_append_val(table->extents, extent);
            g_array_append_val(table->units, unit);
        }
        offset = line_header_next(&table->sections, offset);
    } while (offset != 0);
}

/* Returns a cursor that has failed if `file` is NULL, or lacks the section. */
static struct cursor section_bytes(elf_file *file, const char *name)
{
    struct elf_section section;
    if (file != NULL && elf_file_section(file, name, &section))
        return section.bytes;
    struct cursor none = cursor_over(NULL, 0);
    cursor_fail(&none);
    return none;
}

line_table *line_table_new(elf_file *file, const go_table *go, struct debug_search search)
{
    bool has_lines = !section_bytes(file, ".debug_line").failed;
    dwarf_file *source = has_lines ? dwarf_file_open(file, search) : NULL;
    if (source == NULL && go == NULL)
        return NULL;

    line_table *table = g_new(line_table, 1);
    *table = (line_table){
        .source = source,
        .go = go,
        .go_function_data = go != NULL ? go_table_function_data(go) : (struct elf_range){0},
        .programs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                          (GDestroyNotify)line_program_free),
        .units = ARRAY_NEW(struct unit),
        .extents = ARRAY_NEW(struct extent),
        .reaches = ARRAY_NEW(uint64_t),
        .paths = g_string_chunk_new(4096),
        .code = source != NULL ? linked_code_new(file) : NULL,
    };
    g_array_set_clear_func(table->units, clear_unit);
    if (source == NULL)
        return table;

    table->sections = (struct line_sections){
        .programs = section_bytes(file, ".debug_line"),
        .line_strings = section_bytes(file, ".debug_line_str"),
        .strings = section_bytes(file, ".debug_str"),
        .common_strings = section_bytes(source->common_file, ".debug_str"),
    };
    if (!index_units(table)) {
        g_clear_pointer(&table->code, linked_code_free);
        index_bare_lines(table);
    }
    arrange_units(table);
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
        if (unit->has_nested_functions && dwarf_tag(die) != DW_TAG_inlined_subroutine)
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

static void list_functions(line_table *table, struct unit *unit)
{
    g_array_set_size(unit->functions, 0);
    g_array_set_size(unit->extents, 0);
    find_functions(table, unit, &unit->scopes, 0);
    linked_code_remove_overlaps(table->code, unit->extents);
}

static bool overruns_code(const line_table *table, Dwarf_Die *die)
{
    struct code_extent extent;
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &extent.start, &extent.end)) > 0;) {
        if (linked_code_is_overrun(table->code, extent))
            return true;
    }
    return false;
}

static void load_unit(line_table *table, struct unit *unit)
{
    unit->functions = ARRAY_NEW(struct function);
    unit->extents = ARRAY_NEW(struct extent);
    g_array_set_clear_func(unit->functions, clear_function);
    if (unit->die.cu == NULL)
        return;

    unit->program = program_of(table, &unit->die);
    unit->scopes = dwarf_file_scopes(table->source, &unit->die);

    /* A dropped function at the top level is found out only by the one that it overlaps. */
    unit->has_nested_functions = overruns_code(table, &unit->die);
    list_functions(table, unit);
}

/* This visits every entry of the unit, so it waits until those at the top level will not do. */
static void load_nested_functions(line_table *table, struct unit *unit)
{
    if (unit->has_nested_functions || unit->die.cu == NULL)
        return;
    unit->has_nested_functions = true;
    list_functions(table, unit);
}

static struct function *function_at(line_table *table, struct unit *unit, uint64_t elf_address)
{
    if (find_extent(unit->extents, elf_address) == NULL)
        load_nested_functions(table, unit);
    const struct extent *extent = find_extent(unit->extents, elf_address);
    return extent != NULL ? &g_array_index(unit->functions, struct function, extent->index) : NULL;
}

static const char *full_path(line_table *table, struct unit *unit, const char *path)
{
    if (path[0] == '/' || unit->die.cu == NULL)
        return path;

    /* The path of a file that lies directly in the unit's directory has that already. */
    const char *directory = directory_of(&unit->die);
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
        if (address >= extent->code.start && address < extent->code.end)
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
    const char *file = line_program_path(unit->program, number_of(call, DW_AT_call_file));
    return (struct source_place){
        .file = file != NULL ? full_path(table, unit, file) : "???",
        .line = (uint32_t)number_of(call, DW_AT_call_line),
        .discriminator = (uint32_t)number_of(call, AT_GNU_DISCRIMINATOR),
        .inlined = NULL,
    };
}

/* The number of a file is of no use if it is inherited from another unit. */
static const char *declaring_file(const line_table *table, struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_file_inherited(table->source, die, DW_AT_decl_file, &attribute),
                        &number) != 0 ||
        attribute.cu != die->cu)
        return NULL;
    return line_program_path(unit->program, number);
}

uint32_t source_file_hash(const char *path)
{
    return g_str_hash(text_base_name(path));
}

static struct source_definition definition_of(const line_table *table, struct unit *unit,
                                              Dwarf_Die *die)
{
    const char *path = declaring_file(table, unit, die);
    struct source_definition definition = {.file = path ? source_file_hash(path) : 0};

    /* All the copies of a lambda inherit their name from one place in memory. */
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    if (dwarf_formudata(dwarf_file_inherited(table->source, die, DW_AT_decl_line, &attribute),
                        &line) == 0)
        definition.line = (uint32_t)line;
    else if (dwarf_file_inherited(table->source, die, DW_AT_name, &attribute) != NULL)
        definition.line = DEFINITION_UNLINED | (uint32_t)(uintptr_t)attribute.valp;
    return definition;
}

static bool has_line_at(const struct unit *unit, uint64_t elf_address)
{
    return unit->program != NULL && line_program_lookup(unit->program, elf_address) != NULL;
}

/* The range of a function that was dropped may lie over another unit's code. Its lines never do,
 * since their sequence starts where its section would have. */
static struct unit *unit_at(line_table *table, uint64_t elf_address)
{
    size_t count = ARRAY_COUNT_AT_MOST(table->extents, struct extent, elf_address);
    size_t lowest = count - MIN(count, OVERLAPPING_UNITS_MAX);
    for (size_t i = count;
         i-- > lowest && g_array_index(table->reaches, uint64_t, i) > elf_address;) {
        const struct extent *extent = &g_array_index(table->extents, struct extent, i);
        if (elf_address >= extent->code.end)
            continue;
        struct unit *unit = &g_array_index(table->units, struct unit, extent->index);
        if (unit->functions == NULL)
            load_unit(table, unit);
        if (has_line_at(unit, elf_address))
            return unit;
    }
    return NULL;
}

static void look_up_in_go(const line_table *table, uint64_t elf_address, GArray *places)
{
    g_autoptr(GArray) lines = go_table_lines_at(table->go, &table->go_function_data, elf_address);
    ARRAY_FOR_EACH (struct go_line, line, lines) {
        struct source_place place = {
            .file = line->file,
            .line = line->line,
            .inlined = line->inlined,
            .definition.line = line->start_line,
        };
        g_array_append_val(places, place);
    }
}

/* `unit` has a line for the address. */
static void look_up_in_unit(line_table *table, struct unit *unit, uint64_t elf_address,
                            GArray *places)
{
    const struct line_range *range = line_program_lookup(unit->program, elf_address);
    struct source_place place = {
        .file = full_path(table, unit, line_program_path(unit->program, range->file)),
        .line = range->line,
        .discriminator = range->discriminator,
    };

    struct function *function = function_at(table, unit, elf_address);
    for (uint32_t number = function ? find_call(table, function, elf_address) : 0; number != 0;) {
        struct inlined_call *call =
            &g_array_index(function->calls, struct inlined_call, number - 1);
        place.inlined = name_of(table, &call->die);
        place.definition = definition_of(table, unit, &call->die);
        g_array_append_val(places, place);
        place = call_site(table, unit, &call->die);
        number = call->caller;
    }
    if (function != NULL)
        place.definition = definition_of(table, unit, &function->die);
    g_array_append_val(places, place);
}

void line_table_lookup(line_table *table, uint64_t elf_address, GArray *places)
{
    g_array_set_size(places, 0);
    struct unit *unit = unit_at(table, elf_address);
    if (unit != NULL)
        look_up_in_unit(table, unit, elf_address, places);
    else if (table->go != NULL)
        look_up_in_go(table, elf_address, places);
}

const char *line_table_function_name(line_table *table, uint64_t elf_address)
{
    struct unit *unit = unit_at(table, elf_address);
    struct function *function = unit != NULL ? function_at(table, unit, elf_address) : NULL;
    return function != NULL ? name_of(table, &function->die) : NULL;
}

static bool is_file(line_table *table, struct unit *unit, const char *path, const char *file)
{
    return path != NULL && g_str_has_suffix(file, path) &&
           g_str_equal(full_path(table, unit, path), file);
}

static void mark_rows(line_table *table, struct unit *unit, const char *file, GArray *marks)
{
    uint32_t file_count = line_program_file_count(unit->program);
    g_autofree bool *is_wanted = g_new(bool, file_count);
    for (uint32_t i = 0; i < file_count; i++)
        is_wanted[i] = is_file(table, unit, line_program_path(unit->program, i), file);

    g_autoptr(GArray) rows = line_program_rows(unit->program);
    ARRAY_FOR_EACH (struct line_row, row, rows) {
        struct source_mark mark = {.line = row->line, .column = row->column};
        if (row->file < file_count && is_wanted[row->file])
            g_array_append_val(marks, mark);
    }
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
    if (unit == NULL || unit->die.cu == NULL)
        return NULL;
    mark_rows(table, unit, file, marks);
    load_nested_functions(table, unit);
    mark_functions(table, unit, file, marks);

    for (uint32_t i = 0; i < line_program_file_count(unit->program); i++) {
        if (is_file(table, unit, line_program_path(unit->program, i), file))
            return line_program_md5(unit->program, i);
    }
    return NULL;
}
