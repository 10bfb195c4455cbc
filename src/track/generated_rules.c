#include "track/generated_rules.h"

#include "base/file.h"
#include "base/timespan.h"
#include "jit/code.h"
#include "unwind/inference.h"

#define TRUST_NS (100 * NS_PER_MS)
enum { RULES_MAX = 1 << 15 };

struct known_rule {
    uint64_t key; /* the address, and whether it is a return address */
    struct jit_piece piece;
    uint64_t checked_ns;
    uint8_t code[16];
    bool has_rule;
    struct rule rule; /* with room for only its recipes */
};

struct generated_rules {
    int memory_fd;
    GHashTable *known; /* a set of known_rule */
};

generated_rules *generated_rules_new(void)
{
    generated_rules self = {-1, g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return g_memdup2(&self, sizeof self);
}

void generated_rules_free(generated_rules *self)
{
    file_close(&self->memory_fd);
    g_hash_table_unref(self->known);
    g_free(self);
}

void generated_rules_set_memory(generated_rules *self, int fd)
{
    file_close(&self->memory_fd);
    self->memory_fd = fd;
}

static bool read_code(void *context, uint64_t runtime_address, void *buffer, size_t size)
{
    const generated_rules *self = context;
    return self->memory_fd >= 0 && file_read_at(self->memory_fd, buffer, size, runtime_address);
}

static bool read_dumped_code(void *context, uint64_t runtime_address, void *buffer, size_t size)
{
    const struct jit_code *code = context;
    uint64_t offset = runtime_address - code->runtime_address;
    bool fits = offset <= code->size && size <= code->size - offset;
    if (fits)
        memcpy(buffer, code->bytes + offset, size);
    return fits;
}

/* Once the process is gone, its code cannot be read, and cannot change either. */
static bool still_holds(generated_rules *self, struct known_rule *known, uint64_t runtime_address,
                        uint64_t time_ns)
{
    uint8_t code[sizeof known->code];
    if (time_ns < known->checked_ns + TRUST_NS)
        return true;
    known->checked_ns = time_ns;
    return !read_code(self, runtime_address, code, sizeof code) ||
           memcmp(code, known->code, sizeof code) == 0;
}

const struct rule *generated_rules_find(generated_rules *self, const struct unwind_arch *arch,
                                        struct jit_piece piece, uint64_t runtime_address,
                                        bool is_return, uint64_t time_ns)
{
    uint64_t key = runtime_address << 1 | is_return;
    struct known_rule *known = g_hash_table_lookup(self->known, &key);
    if (known != NULL && jit_pieces_equal(known->piece, piece) &&
        still_holds(self, known, runtime_address, time_ns))
        return known->has_rule ? &known->rule : NULL;

    struct known_rule made = {key, piece, .checked_ns = time_ns};
    struct code_reader reader = {read_code, self};
    if (!read_code(self, runtime_address, made.code, sizeof made.code))
        reader = (struct code_reader){read_dumped_code, (void *)jit_piece_code(piece)};
    made.has_rule = (reader.context != NULL &&
                     rule_infer(arch, reader, runtime_address, is_return, 0, &made.rule)) ||
                    (piece.source != NULL &&
                     jit_piece_rule(piece, arch, runtime_address - is_return, &made.rule));

    if (g_hash_table_size(self->known) >= RULES_MAX)
        g_hash_table_remove_all(self->known);
    known = g_memdup2(&made, offsetof(struct known_rule, rule) + rule_size(&made.rule));
    g_hash_table_add(self->known, known);
    return known->has_rule ? &known->rule : NULL;
}
