#include "runtime/exports.h"

#include "base/array.h"
#include "image/elf_dynamic.h"
#include "image/elf_symbols.h"
#include "runtime/runtime.h"

/* Node has about 50,000 exports, of which about 500 are wanted. */
enum { SCANNED_MAX = 1 << 20, KEPT_MAX = 4096, NAME_LENGTH_MAX = 255 };

struct runtime_exports *runtime_exports_new(const struct runtime *runtime)
{
    struct runtime_exports *self = g_atomic_rc_box_new(struct runtime_exports);
    *self = (struct runtime_exports){
        .runtime = runtime,
        .symbols = ARRAY_NEW(struct runtime_export),
        .names = g_string_chunk_new(1024),
    };
    return self;
}

struct runtime_exports *runtime_exports_ref(const struct runtime_exports *self)
{
    return g_atomic_rc_box_acquire((void *)self);
}

static void clear(void *data)
{
    struct runtime_exports *self = data;
    g_array_unref(self->symbols);
    g_string_chunk_free(self->names);
}

void runtime_exports_free(struct runtime_exports *self)
{
    if (self != NULL)
        g_atomic_rc_box_release_full(self, clear);
}

void runtime_exports_add(struct runtime_exports *self, struct runtime_export symbol)
{
    symbol.name = g_string_chunk_insert(self->names, symbol.name);
    g_array_append_val(self->symbols, symbol);
}

const struct runtime_export *runtime_exports_find(const struct runtime_exports *self,
                                                  const char *name)
{
    ARRAY_FOR_EACH (struct runtime_export, symbol, self->symbols) {
        if (g_str_equal(symbol->name, name))
            return symbol;
    }
    return NULL;
}

static bool is_wanted(const struct runtime_reader *reader, const char *name)
{
    for (const char *const *prefix = reader->symbol_prefixes; *prefix != NULL; prefix++) {
        if (g_str_has_prefix(name, *prefix))
            return true;
    }
    return false;
}

static struct runtime_exports *list_exports(elf_file *file, const struct runtime *runtime)
{
    struct elf_dynamic dynamic = elf_dynamic_read(file);
    struct runtime_exports *self = runtime_exports_new(runtime);
    g_autoptr(GString) name = g_string_new(NULL);
    unsigned word_size = dynamic.symbols.word_size;
    g_auto(elf_records) records = elf_records_begin(&dynamic.symbols, elf_symbol_size(word_size));

    /* The names are in no order, and one read of them all is quicker than one for each. */
    enum { STRINGS_SIZE_MAX = 16 << 20 };
    size_t strings_size = (size_t)MIN(dynamic.strings.size, STRINGS_SIZE_MAX);
    g_autofree uint8_t *buffer = g_malloc(strings_size);
    struct cursor strings = elf_range_read(&dynamic.strings, 0, strings_size, buffer);
    struct elf_range loaded = {.memory = cursor_bytes(&strings, strings_size)};
    loaded.size = loaded.memory != NULL ? strings_size : 0;

    struct cursor record;
    for (uint64_t i = 0; i < MIN(dynamic.defined_count, SCANNED_MAX) &&
                         self->symbols->len < KEPT_MAX && elf_records_next(&records, &record);
         i++) {
        GElf_Sym symbol = elf_symbol_decode(record, word_size);
        if (symbol.st_shndx != SHN_UNDEF &&
            elf_range_string(&loaded, symbol.st_name, NAME_LENGTH_MAX, name) &&
            is_wanted(runtime->reader, name->str))
            runtime_exports_add(self, (struct runtime_export){.name = name->str,
                                                              .elf_address = symbol.st_value,
                                                              .size = symbol.st_size});
    }

    GElf_Phdr table;
    if (elf_file_program_header(file, PT_GNU_EH_FRAME, &table))
        runtime_exports_add(self, (struct runtime_export){.name = UNWIND_TABLE_EXPORT,
                                                          .elf_address = table.p_vaddr});
    return self;
}

struct runtime_exports *runtime_exports_read(elf_file *file)
{
    const struct unwind_arch *arch = unwind_arch_of_elf(&elf_file_facts(file)->header);
    if (arch != unwind_arch_native() || (arch != &unwind_arch_x86_64 && arch != &unwind_arch_arm64))
        return NULL;

    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIMES; id++) {
        const struct runtime *runtime = runtime_by_id(id);
        if (runtime->reader != NULL && elf_dynamic_defines(file, runtime->reader->telltale_symbol))
            return list_exports(file, runtime);
    }
    return NULL;
}
