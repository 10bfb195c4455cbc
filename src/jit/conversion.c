#include "jit/conversion.h"

#include "base/array.h"
#include "base/error.h"
#include "base/timespan.h"
#include "image/java_name.h"
#include "jit/elf_writer.h"
#include "jit/timeline.h"

#include <sys/utsname.h>

struct candidate {
    uint64_t life_s; /* 0 when the latest is chosen */
    uint32_t number;
    double rivals_life_s; /* one that was split counts twice, so this can double with each load */
    const struct jit_code *code; /* once it has been fetched */
};

struct builder {
    const struct jit_conversion *conversion;
    GArray *functions;
    GPtrArray *blocks; /* their bytes and lines */
    GHashTable *strings;
    GHashTable *name_counts;
    uint64_t kept_size;
};

/* Returns them in order of rising claim. */
static GArray *list_candidates(const jit_log *log, const struct jit_conversion *conversion)
{
    GArray *candidates = ARRAY_NEW(struct candidate);
    for (uint32_t number = 1; number <= jit_log_count(log); number++) {
        struct jit_load load = jit_log_load(log, number);
        struct candidate candidate = {.number = number};
        if (conversion->is_for_session) {
            uint64_t from_ns = MAX(load.loaded_ns, conversion->start_ns);
            uint64_t until_ns = MIN(load.unloaded_ns, conversion->end_ns);
            if (until_ns < from_ns)
                continue;
            candidate.life_s = MAX((until_ns - from_ns) / NS_PER_SECOND, 1);
        }
        g_array_append_val(candidates, candidate);
    }
    array_sort_by_first_word(candidates);
    return candidates;
}

/* The holders are places in `candidates`, plus one. */
static timeline *share_out(const jit_log *log, GArray *candidates)
{
    timeline *holders = timeline_new();
    struct candidate *all = (void *)candidates->data;
    for (uint32_t i = 0; i < candidates->len; i++) {
        struct jit_load load = jit_log_load(log, all[i].number);
        struct timeline_range range = {.start = load.runtime_address,
                                       .end = load.runtime_address + load.size,
                                       .holder = i + 1};
        for (struct timeline_range rival = {.end = range.start};
             timeline_next(holders, rival.end, &rival) && rival.start < range.end;)
            all[i].rivals_life_s +=
                (double)all[rival.holder - 1].life_s + all[rival.holder - 1].rivals_life_s;
        timeline_give(holders, range, 0);
    }
    return holders;
}

static void *keep_block(struct builder *b, const void *block, size_t size)
{
    void *copy = g_memdup2(block, size);
    g_ptr_array_add(b->blocks, copy);
    b->kept_size += size;
    return copy;
}

static const char *keep_string(struct builder *b, const char *text)
{
    char *kept = g_hash_table_lookup(b->strings, text);
    if (kept == NULL)
        g_hash_table_add(b->strings, kept = keep_block(b, text, strlen(text) + 1));
    return kept;
}

/* Debuggers and objdump do not know the names that Java agents give. */
static const char *keep_name(struct builder *b, const char *name)
{
    g_autofree char *readable =
        name != NULL && !b->conversion->is_for_session ? java_name_demangle(name) : NULL;
    return name != NULL ? keep_string(b, readable ?: name) : NULL;
}

/* A load is read once, however many parts others have cut it into. */
static const struct jit_code *keep_code(struct builder *b, const struct jit_code *fetched)
{
    if (fetched == NULL)
        return NULL;
    struct jit_line *rows = keep_block(b, fetched->lines, fetched->line_count * sizeof *rows);
    for (size_t i = 0; i < fetched->line_count; i++) {
        rows[i].place.file = keep_string(b, rows[i].place.file);
        rows[i].place.inlined = keep_name(b, rows[i].place.inlined);
    }

    struct jit_code code = *fetched;
    code.name = keep_string(b, code.name);
    code.bytes = code.bytes != NULL ? keep_block(b, code.bytes, code.size) : NULL;
    code.lines = rows;
    return keep_block(b, &code, sizeof code);
}

static const char *name_part(struct builder *b, const struct candidate *candidate,
                             struct timeline_range part)
{
    const struct jit_code *code = candidate->code;
    g_autoptr(GString) name = g_string_new(code->name);
    double life_s = (double)candidate->life_s;
    if (part.end - part.start < code->size)
        g_string_append(name, part.start == code->runtime_address ? "#0" : "#1");
    else if (candidate->rivals_life_s > 0)
        g_string_append_printf(name, "%%%u",
                               (unsigned)(100 * life_s / (life_s + candidate->rivals_life_s)));

    const char *kept = keep_name(b, name->str);
    unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(b->name_counts, kept));
    g_hash_table_insert(b->name_counts, (char *)kept, GUINT_TO_POINTER(earlier + 1));
    if (earlier == 0)
        return kept;
    g_string_append_printf(name, "~%u", earlier);
    return keep_name(b, name->str);
}

static void add_part(struct builder *b, const struct candidate *candidate,
                     struct timeline_range range)
{
    const struct jit_code *code = candidate->code;
    uint64_t skipped = range.start - code->runtime_address;
    struct jit_code part = {
        .runtime_address = range.start,
        .size = range.end - range.start,
        .name = name_part(b, candidate, range),
        .bytes = code->bytes != NULL ? code->bytes + skipped : NULL,
    };

    size_t count;
    const struct jit_line *first = jit_code_lines_at(code, skipped, &count) ?: code->lines;
    size_t end =
        count_at_most(code->lines, code->line_count, sizeof *first, skipped + part.size - 1);
    part.line_count = end > 0 ? end - (size_t)(first - code->lines) : 0;
    struct jit_line *rows = keep_block(b, first, part.line_count * sizeof *rows);
    for (size_t i = 0; i < part.line_count; i++)
        rows[i].offset = MAX(rows[i].offset, skipped) - skipped;
    part.lines = rows;
    g_array_append_val(b->functions, part);
}

/* A map does not say what machine it is for, and nor does CPython's dump. */
static struct jit_target target_of(const jit_log *log)
{
    struct jit_target target = jit_log_target(log);
    struct utsname system;
    return target.machine == EM_NONE && uname(&system) == 0 ? jit_target_named(system.machine)
                                                            : target;
}

GBytes *jit_convert(jit_log *log, struct jit_conversion *conversion, GError **error)
{
    g_autoptr(GArray) candidates = list_candidates(log, conversion);
    g_autoptr(timeline) holders = share_out(log, candidates);

    g_autoptr(GArray) functions = ARRAY_NEW(struct jit_code);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) name_counts = g_hash_table_new(NULL, NULL);
    struct builder builder = {
        .conversion = conversion,
        .functions = functions,
        .blocks = blocks,
        .strings = strings,
        .name_counts = name_counts,
        .kept_size = 0,
    };

    conversion->kept = 0;
    for (struct timeline_range part = {0}; timeline_next(holders, part.end, &part);) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, part.holder - 1);
        if (candidate->code == NULL) {
            candidate->code =
                keep_code(&builder, jit_log_fetch(log, candidate->number, JIT_BYTES | JIT_LINES));
            conversion->kept += candidate->code != NULL;
        }
        if (candidate->code != NULL)
            add_part(&builder, candidate, part);
        if (builder.kept_size > JIT_ELF_MAX) {
            fail(error, ERROR_MALFORMED, "there are over %u bytes of code and lines to convert",
                 JIT_ELF_MAX);
            return NULL;
        }
    }
    conversion->displaced = candidates->len - conversion->kept;
    return jit_elf_write(target_of(log), (void *)functions->data, functions->len, error);
}
