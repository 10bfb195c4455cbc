#include "image/binary.h"

#include "image/cfi_gaps.h"
#include "image/elf_symbols.h"
#include "image/plt.h"

struct binary {
    elf_file *file;
    char *path;
    struct debug_search search;

    /* Each of these may turn out to be missing, so a flag tells whether it was sought. */
    bool sought_debug_file, sought_eh_frame, sought_debug_frame, sought_lines, sought_go;
    line_table *lines;
    elf_file *debug_file, *embedded_file;
    go_table *go;
    cfi_index *eh_frame, *debug_frame;

    symtab *functions, *stubs;
    GStringChunk *stub_names;
};

binary *binary_new(elf_file *file, const char *path)
{
    binary *self = g_new0(binary, 1);
    self->file = file;
    self->path = g_strdup(path);
    self->stub_names = g_string_chunk_new(256);
    return self;
}

static void free_tables(binary *self)
{
    line_table_free(self->lines);
    symtab_free(self->stubs);
    symtab_free(self->functions);
    cfi_index_free(self->debug_frame);
    cfi_index_free(self->eh_frame);
    go_table_free(self->go);
    elf_file_free(self->embedded_file);
    elf_file_free(self->debug_file);
}

void binary_free(binary *self)
{
    if (self == NULL)
        return;
    free_tables(self);
    g_string_chunk_free(self->stub_names);
    elf_file_free(self->file);
    g_free(self->path);
    g_free(self);
}

void binary_forget(binary *self)
{
    free_tables(self);
    g_string_chunk_clear(self->stub_names);
    elf_file_forget(self->file);
    *self = (binary){self->file, self->path, self->search, .stub_names = self->stub_names};
}

void binary_trim(G_GNUC_UNUSED binary *self)
{
}

size_t binary_memory(const binary *self)
{
    return sizeof *self;
}

elf_file *binary_file(const binary *self)
{
    return self->file;
}

elf_file *binary_debug_file(binary *self)
{
    if (!self->sought_debug_file)
        self->debug_file = debug_file_find(self->file, self->path, self->search.finder);
    self->sought_debug_file = true;
    return self->debug_file;
}

void binary_set_search(binary *self, struct debug_search search)
{
    self->search = search;
}

bool binary_fetch_debug_file(binary *self)
{
    if (binary_debug_file(self) != NULL)
        return true;
    self->debug_file =
        debug_file_fetch(elf_file_facts(self->file)->build_id, self->search.server, self->path);
    if (self->debug_file != NULL && self->functions != NULL) {
        g_clear_pointer(&self->stubs, symtab_free);
        g_clear_pointer(&self->functions, symtab_free);
    }
    return self->debug_file != NULL;
}

const go_table *binary_go_table(binary *self)
{
    if (!self->sought_go)
        self->go = go_table_new(self->file);
    self->sought_go = true;
    return self->go;
}

static const cfi_index *eh_frame(binary *self)
{
    if (!self->sought_eh_frame)
        self->eh_frame = cfi_index_from_file(self->file, CFI_EH_FRAME);
    self->sought_eh_frame = true;
    return self->eh_frame;
}

static const cfi_index *debug_frame(binary *self)
{
    if (!self->sought_debug_frame) {
        self->debug_frame = cfi_index_from_file(self->file, CFI_DEBUG_FRAME);
        if (self->debug_frame == NULL && binary_debug_file(self) != NULL)
            self->debug_frame = cfi_index_from_file(binary_debug_file(self), CFI_DEBUG_FRAME);
    }
    self->sought_debug_frame = true;
    return self->debug_frame;
}

line_table *binary_lines(binary *self)
{
    if (self->sought_lines)
        return self->lines;
    self->sought_lines = true;
    bool is_elsewhere =
        elf_file_find(self->file, ".debug_line") == NULL && binary_fetch_debug_file(self);
    self->lines = line_table_new(is_elsewhere ? self->debug_file : self->file,
                                 binary_go_table(self), self->search);
    return self->lines;
}

bool binary_cfi_at(binary *self, uint64_t elf_address, struct cfi_function *function)
{
    return cfi_index_lookup(eh_frame(self), elf_address, function) ||
           cfi_index_lookup(debug_frame(self), elf_address, function);
}

void binary_scan_cfi(binary *self, uint64_t elf_address, uint64_t size, cfi_visitor visit,
                     void *context)
{
    g_autoptr(GArray) gaps = cfi_gaps_scan(eh_frame(self), elf_address, size, visit, context);
    if (gaps->len == 0)
        return;
    bool is_at_hand = self->sought_debug_frame || elf_file_find(self->file, ".debug_frame") != NULL;
    if (is_at_hand || cfi_gaps_hold_code(gaps, self->file))
        cfi_gaps_fill(gaps, debug_frame(self), visit, context);
}

bool binary_has_full_symbols(binary *self)
{
    return binary_debug_file(self) != NULL || elf_file_find(self->file, ".symtab") != NULL;
}

static struct symbol name_stub(binary *self, uint64_t elf_address)
{
    struct symbol stub = *symtab_lookup(self->stubs, elf_address);
    g_autofree char *name =
        g_strdup_printf("%.*s" PLT_SUFFIX, SYMBOL_NAME_MAX - (int)strlen(PLT_SUFFIX), stub.name);
    stub.name = g_string_chunk_insert_const(self->stub_names, name);
    return stub;
}

bool binary_is_stub(binary *self, uint64_t elf_address)
{
    if (self->functions == NULL) {
        if (binary_debug_file(self) == NULL)
            self->embedded_file = debug_file_embedded(self->file);
        self->functions =
            elf_symbols_read(self->file, self->debug_file ?: self->embedded_file, eh_frame(self));
        self->stubs = plt_read(self->file, self->functions);
    }
    return symtab_lookup(self->stubs, elf_address) != NULL;
}

bool binary_function_at(binary *self, uint64_t elf_address, struct symbol *function)
{
    /* Stubs come first, because some linkers put a symbol of their own on them. */
    if (binary_is_stub(self, elf_address)) {
        *function = name_stub(self, elf_address);
        return true;
    }

    const struct symbol *named = symtab_lookup(self->functions, elf_address);
    struct go_function go;
    struct cfi_function described;
    if (named != NULL)
        *function = *named;
    else if (go_table_function_at(binary_go_table(self), elf_address, &go))
        *function = go.symbol;
    else if (binary_cfi_at(self, elf_address, &described))
        *function = (struct symbol){described.start, described.size, ""};
    else
        return false;
    return true;
}

bool binary_function_at_offset(binary *self, uint64_t file_offset, struct symbol *function)
{
    uint64_t elf_address;
    if (!layout_to_address(elf_file_facts(self->file)->layout, file_offset, &elf_address) ||
        !binary_function_at(self, elf_address, function))
        return false;
    function->start += file_offset - elf_address;
    return true;
}

GPtrArray *binary_aliases_at_offset(binary *self, uint64_t file_offset)
{
    uint64_t elf_address;
    const struct symbol *function = NULL;
    if (layout_to_address(elf_file_facts(self->file)->layout, file_offset, &elf_address) &&
        !binary_is_stub(self, elf_address))
        function = symtab_lookup(self->functions, elf_address);
    return function != NULL ? symtab_aliases(self->functions, function) : g_ptr_array_new();
}
