#include "runtime/functions.h"

#include "session/record.h"

#include <string.h>

/* About 300,000 functions with names and paths of the usual length. */
enum { MEMORY_MAX = 64 << 20 };

struct runtime_functions {
    GHashTable *all; /* a set */
    size_t memory;
    uint64_t program_start_ns;
};

/* FNV-1a, which is the same in every run, so that recordings agree on where a function starts. */
static uint64_t start_of(const struct runtime_function *function)
{
    uint64_t hash = 0xcbf29ce484222325 ^ function->first_line;
    for (const char *at = function->name; *at != '\0'; at++)
        hash = (hash * 0x100000001b3) ^ (uint8_t)*at;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return (hash >> 1) & ~(SESSION_SOURCE_FUNCTION_SIZE - 1);
}

static guint hash_function(const void *data)
{
    const struct runtime_function *function = data;
    return (guint)(function->start >> 32) ^ g_str_hash(function->file);
}

static gboolean functions_equal(const void *left, const void *right)
{
    const struct runtime_function *a = left, *b = right;
    return a->first_line == b->first_line && a->flags == b->flags &&
           g_str_equal(a->name, b->name) && g_str_equal(a->file, b->file);
}

static void free_function(void *data)
{
    g_ref_string_release((char *)((struct runtime_function *)data)->file);
    g_free(data);
}

runtime_functions *runtime_functions_new(uint64_t program_start_ns)
{
    runtime_functions *self = g_new(runtime_functions, 1);
    *self = (runtime_functions){
        .all = g_hash_table_new_full(hash_function, functions_equal, free_function, NULL),
        .program_start_ns = program_start_ns,
    };
    return self;
}

void runtime_functions_free(runtime_functions *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->all);
    g_free(self);
}

size_t runtime_functions_size(const runtime_functions *self)
{
    return self->memory;
}

bool runtime_functions_is_full(const runtime_functions *self)
{
    return self->memory > MEMORY_MAX;
}

const struct runtime_function *runtime_functions_get(runtime_functions *self,
                                                     const struct runtime_function *wanted)
{
    struct runtime_function key = *wanted;
    key.start = start_of(wanted);
    struct runtime_function *function = g_hash_table_lookup(self->all, &key);
    if (function != NULL || runtime_functions_is_full(self))
        return function;

    /* The name follows the structure, in one block. */
    size_t name_size = strlen(key.name) + 1;
    function = g_malloc(sizeof *function + name_size);
    *function = key;
    function->program_start_ns = self->program_start_ns;
    function->name = memcpy(function + 1, key.name, name_size);
    function->file = g_ref_string_new_intern(key.file);
    g_hash_table_add(self->all, function);
    self->memory += sizeof *function + name_size + strlen(key.file);
    return function;
}
