#include "image/binary.h"

#include "image/cfi_gaps.h"
#include "image/name_cache.h"
#include "image/plt.h"
#include "image/symbol_index.h"

struct binary {
    elf_file *file;
    char *path;
    struct debug_search search;

    /* Each of these may turn out to be missing, so a flag tells whether it was sought. */
    bool sought_debug_file, sought_eh_frame, sought_debug_frame, sought_lines, sought_go;
    line_table *lines;
    elf_file *debug_file, *embedded_file;
    GError *denial; /* met in the search for the debug file */
    go_table *go;
    cfi_index *eh_frame, *debug_frame;

    /* Each of these is NULL until it is needed. */
    symbol_index *symbols;
    plt *stubs;
    name_cache *stub_names; /* by start */
};

binary *binary_new(elf_file *file, const char *path)
{
    binary *self = g_new0(binary, 1);
    self->file = file;
    self->path = g_strdup(path);
    return self;
}

static void free_tables(binary *self)
{
    line_table_free(self->lines);
    name_cache_free(self->stub_names);
    plt_free(self->stubs);
    symbol_index_free(self->symbols);
    cfi_index_free(self->debug_frame);
    cfi_index_free(self->eh_frame);
    go_table_free(self->go);
    elf_file_free(self->embedded_file);
    elf_file_free(self->debug_file);
    g_clear_error(&self->denial);
}

void binary_free(binary *self)
{
    if (self == NULL)
        return;
    free_tables(self);
    elf_file_free(self->file);
    g_free(self->path);
    g_free(self);
}

void binary_forget(binary *self)
{
    free_tables(self);
    elf_file_forget(self->file);
    *self = (binary){.file = self->file, .path = self->path, .search = self->search};
}

void binary_trim(binary *self)
{
    elf_file_trim(self->file);
    if (self->debug_file != NULL)
        elf_file_trim(self->debug_file);
    if (self->symbols != NULL)
        symbol_index_trim(self->symbols);
    if (self->stub_names != NULL)
        name_cache_trim(self->stub_names);
    if (self->go != NULL)
        go_table_trim(self->go);
}

size_t binary_memory(const binary *self)
{
    size_t size = sizeof *self + elf_file_memory(self->file) + cfi_index_memory(self->eh_frame) +
                  cfi_index_memory(self->debug_frame);
    if (self->debug_file != NULL)
        size += elf_file_memory(self->debug_file);
    if (self->embedded_file != NULL)
        size += elf_file_memory(self->embedded_file);
    if (self->symbols != NULL)
        size += symbol_index_memory(self->symbols);
    if (self->stubs != NULL)
        size += plt_memory(self->stubs);
    if (self->stub_names != NULL)
        size += name_cache_memory(self->stub_names);
    if (self->go != NULL)
        size += go_table_memory(self->go);
    return size;
}

elf_file *binary_file(const binary *self)
{
    return self->file;
}

const char *binary_path(const binary *self)
{
    return self->path;
}

elf_file *binary_debug_file(binary *self)
{
    if (!self->sought_debug_file)
        self->debug_file =
            debug_file_find(self->file, self->path, self->search.finder, &self->denial);
    self->sought_debug_file = true;
    return self->debug_file;
}

const char *binary_debug_file_denial(const binary *self)
{
    return self->debug_file == NULL && self->denial != NULL ? self->denial->message : NULL;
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
    if (self->debug_file != NULL && !debug_file_fits(self->debug_file, self->file))
        g_clear_pointer(&self->debug_file, elf_file_free);
    if (self->debug_file != NULL) {
        g_clear_pointer(&self->stub_names, name_cache_free);
        g_clear_pointer(&self->symbols, symbol_index_free);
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

static symbol_index *symbols(binary *self)
{
    if (self->symbols != NULL)
        return self->symbols;
    if (binary_debug_file(self) == NULL)
        self->embedded_file = debug_file_embedded(self->file);
    self->symbols =
        symbol_index_new(self->file, self->debug_file ?: self->embedded_file, eh_frame(self));
    return self->symbols;
}

void binary_load_names(binary *self)
{
    symbol_index_load_names(symbols(self));
}

static plt *stubs(binary *self)
{
    if (self->stubs == NULL)
        self->stubs = plt_new(self->file);
    return self->stubs;
}

const char *binary_import_in_slot(binary *self, uint64_t elf_address)
{
    return plt_import_in_slot(stubs(self), elf_address);
}

/* Finds a stub whose target has a name. A resolver's name stands for the target that it chooses. */
static bool find_stub(binary *self, uint64_t elf_address, struct plt_stub *stub)
{
    if (!plt_lookup(stubs(self), elf_address, stub))
        return false;

    struct symbol resolver;
    if (stub->target == NULL && symbol_index_lookup(symbols(self), stub->resolver, &resolver))
        stub->target = resolver.name;
    return stub->target != NULL;
}

static const char *name_stub(binary *self, const struct plt_stub *stub)
{
    if (self->stub_names == NULL)
        self->stub_names = name_cache_new();
    const char *known = name_cache_find(self->stub_names, stub->start);
    if (known != NULL)
        return known;

    g_autofree char *name =
        g_strdup_printf("%.*s" PLT_SUFFIX, SYMBOL_NAME_MAX - (int)strlen(PLT_SUFFIX), stub->target);
    return name_cache_add(self->stub_names, stub->start, name);
}

bool binary_is_stub(binary *self, uint64_t elf_address)
{
    struct plt_stub stub;
    return find_stub(self, elf_address, &stub);
}

bool binary_function_at(binary *self, uint64_t elf_address, struct symbol *function)
{
    /* Stubs come first, because some linkers put a symbol of their own on them. */
    struct plt_stub stub;
    if (find_stub(self, elf_address, &stub)) {
        *function = (struct symbol){
            .start = stub.start,
            .size = stub.size,
            .name = name_stub(self, &stub),
        };
        return true;
    }
    if (symbol_index_lookup(symbols(self), elf_address, function))
        return true;

    struct go_function go;
    if (go_table_function_at(binary_go_table(self), elf_address, &go)) {
        *function = go.symbol;
        return true;
    }

    function->name = "";
    return cfi_index_extent_at(eh_frame(self), elf_address, &function->start, &function->size) ||
           cfi_index_extent_at(debug_frame(self), elf_address, &function->start, &function->size);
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

bool binary_contradicts_name(binary *self, uint64_t elf_address, const char *name)
{
    return symbol_index_contradicts(symbols(self), elf_address, name);
}

GPtrArray *binary_aliases_at_offset(binary *self, uint64_t file_offset)
{
    uint64_t elf_address;
    if (!layout_to_address(elf_file_facts(self->file)->layout, file_offset, &elf_address) ||
        binary_is_stub(self, elf_address))
        return g_ptr_array_new();
    return symbol_index_aliases(symbols(self), elf_address);
}
