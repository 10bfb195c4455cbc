#include "resolve/generated_rules.h"

#include "base/file.h"
#include "base/timespan.h"
#include "unwind/inference.h"

#define TRUST_NS (100 * NS_PER_MS)
enum { RULES_MAX = 1 << 15 };

struct rule_key {
    uint64_t process_serial;
    uint64_t address; /* twice the runtime address, and one more for a return address */
};

struct known_rule {
    struct rule_key key;
    uint32_t piece;
    bool has_rule;
    uint64_t checked_ns;
    uint8_t code[16];
    struct rule rule; /* with room for only its recipes */
};

struct generated_rules {
    code_cache *cache;
    GHashTable *known; /* a set of known_rule */
};

static guint hash_key(const void *data)
{
    const struct rule_key *key = data;
    return (guint)((key->address + (key->process_serial << 48)) * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean keys_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct rule_key)) == 0;
}

generated_rules *generated_rules_new(code_cache *cache)
{
    generated_rules *self = g_new(generated_rules, 1);
    *self = (generated_rules){
        .cache = cache,
        .known = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL),
    };
    return self;
}

void generated_rules_free(generated_rules *self)
{
    g_hash_table_unref(self->known);
    g_free(self);
}

/* A dump that has stalled costs only its names: the instructions can still be followed. */
static void note_no_answer(generated_rules *self)
{
    if (code_cache_patience(self->cache) == PATIENCE_BRIEF)
        code_cache_mark_incomplete(self->cache);
}

struct jit_occupant generated_rules_occupant(generated_rules *self,
                                             const struct process_state *process,
                                             uint64_t runtime_address, uint64_t time_ns)
{
    struct jit_occupant occupant = {0};
    if (process->jit != NULL && !jit_files_find(process->jit, runtime_address, time_ns,
                                                code_cache_patience(self->cache), &occupant)) {
        note_no_answer(self);
        occupant.is_timed = true;
    }
    return occupant;
}

static bool read_memory(void *context, uint64_t runtime_address, void *buffer, size_t size)
{
    const struct process_memory *memory = context;
    return memory != NULL && file_read_at(memory->fd, buffer, size, runtime_address);
}

/* Once the process is gone, its code cannot be read, and cannot change either. */
static bool still_holds(struct known_rule *known, const struct process_state *process,
                        const struct jit_rule_query *query)
{
    uint8_t code[sizeof known->code];
    if (query->time_ns < known->checked_ns + TRUST_NS)
        return true;
    known->checked_ns = query->time_ns;
    return !read_memory(process->memory, query->runtime_address, code, sizeof code) ||
           memcmp(code, known->code, sizeof code) == 0;
}

/* False if the loader did not answer. */
static bool make_rule(generated_rules *self, const struct process_state *process,
                      struct jit_rule_query query, struct known_rule *made)
{
    struct code_reader reader = {.read = read_memory, .context = process->memory};
    bool is_readable =
        read_memory(process->memory, query.runtime_address, made->code, sizeof made->code);
    made->has_rule = is_readable && rule_infer(query.arch, reader, query.runtime_address,
                                               query.is_return, 0, &made->rule);
    if (made->has_rule || made->piece == 0)
        return true;

    query.wants_inference = !is_readable;
    return jit_files_find_rule(process->jit, &query, code_cache_patience(self->cache),
                               &made->has_rule, &made->rule);
}

const struct rule *generated_rules_find(generated_rules *self, const struct process_state *process,
                                        struct jit_rule_query query)
{
    struct rule_key key = {
        .process_serial = process->serial,
        .address = query.runtime_address << 1 | query.is_return,
    };
    uint32_t piece = generated_rules_occupant(
                         self, process, query.runtime_address - query.is_return, query.time_ns)
                         .piece;
    struct known_rule *known = g_hash_table_lookup(self->known, &key);
    if (known != NULL && known->piece == piece && still_holds(known, process, &query))
        return known->has_rule ? &known->rule : NULL;

    struct known_rule made = {.key = key, .piece = piece, .checked_ns = query.time_ns};
    if (!make_rule(self, process, query, &made)) {
        note_no_answer(self);
        return NULL;
    }
    if (g_hash_table_size(self->known) >= RULES_MAX)
        g_hash_table_remove_all(self->known);
    known = g_memdup2(&made, offsetof(struct known_rule, rule) + rule_size(&made.rule));
    g_hash_table_add(self->known, known);
    return known->has_rule ? &known->rule : NULL;
}
