#include "runtime/runtime.h"

#include "base/text.h"

#include <fnmatch.h>

static const struct runtime *const runtimes[RUNTIMES] = {
    [RUNTIME_V8] = &runtime_v8,           [RUNTIME_HOTSPOT] = &runtime_hotspot,
    [RUNTIME_CPYTHON] = &runtime_cpython, [RUNTIME_CORECLR] = &runtime_coreclr,
    [RUNTIME_BEAM] = &runtime_beam,       [RUNTIME_RUBY] = &runtime_ruby,
    [RUNTIME_PHP] = &runtime_php,         [RUNTIME_PERL] = &runtime_perl,
};

const struct runtime *runtime_by_id(enum runtime_id id)
{
    return runtimes[id];
}

const struct runtime *runtime_detect(const char *path)
{
    const char *name = text_base_name(path);
    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIMES; id++) {
        const struct runtime *runtime = runtimes[id];
        for (size_t i = 0; i < G_N_ELEMENTS(runtime->files) && runtime->files[i] != NULL; i++) {
            if (fnmatch(runtime->files[i], name, 0) == 0)
                return runtime;
        }
    }
    return NULL;
}

bool runtime_is_in_package(const char *path)
{
    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIMES; id++) {
        if (runtimes[id]->package_folders != NULL &&
            text_has_any(path, runtimes[id]->package_folders))
            return true;
    }
    return false;
}

uint64_t runtime_target_address(const struct runtime_target *target, const char *name)
{
    const struct runtime_export *symbol = runtime_exports_find(target->exports, name);
    return symbol != NULL ? symbol->elf_address + target->bias : 0;
}

bool runtime_target_has_pointer(const struct runtime_target *target, runtime_memory *memory,
                                const char *name)
{
    uint8_t byte;
    uint64_t pointer = runtime_memory_word(memory, runtime_target_address(target, name));
    return pointer != 0 && runtime_memory_read(memory, pointer, &byte, 1);
}
