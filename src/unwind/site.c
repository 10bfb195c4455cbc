#include "unwind/site.h"

#include "base/short_name.h"
#include "unwind/implied.h"
#include "unwind/inference.h"

static bool read_code(void *file, uint64_t elf_address, void *buffer, size_t size)
{
    return elf_file_read_code(file, elf_address, buffer, size);
}

static bool follows_call(elf_file *file, const struct site_query *query)
{
    uint8_t before[UNWIND_CALL_BYTES];
    return read_code(file, query->elf_address + 1 - sizeof before, before, sizeof before) &&
           query->arch->ends_with_call(before);
}

static bool prologue_made_frame(elf_file *file, const struct site_query *query,
                                uint64_t function_start)
{
    uint8_t prologue[UNWIND_PROLOGUE_BYTES];
    uint32_t next = 0;
    size_t size = MIN(query->elf_address - function_start, sizeof prologue);
    return read_code(file, function_start, prologue, size) &&
           (query->is_return || read_code(file, query->elf_address, &next, sizeof next)) &&
           query->arch->has_frame(prologue, size, next);
}

/* Returns where inference may take the function to be entered, or 0. The cold part of a function
 * has a symbol of its own, but is entered with a frame. */
static uint64_t examine_function(binary *code, const struct site_query *query, struct site *site)
{
    struct symbol function;
    if (!binary_function_at(code, query->elf_address, &function))
        return 0;

    site->function_start = function.start;
    site->function_size = function.size;
    if (query->arch->has_frame != NULL)
        site->prologue = prologue_made_frame(binary_file(code), query, function.start)
                             ? PROLOGUE_MADE_FRAME
                             : PROLOGUE_MADE_NO_FRAME;
    const char *suffix = function.name + short_name_uncloned_length(function.name);
    return strstr(suffix, ".cold") == NULL ? function.start : 0;
}

static bool is_implied(binary *code, const struct site_query *query, struct rule *rule)
{
    if (query->kind == SITE_GO_HAS_RULE || query->kind == SITE_GO_HAS_NO_RULE)
        return implied_signal_rule(query->arch, code, query->elf_address, rule);
    return query->kind == SITE_UNSTATED &&
           implied_rule(query->arch, code, query->elf_address, rule);
}

void site_examine(binary *code, const struct site_query *query, struct site *site)
{
    *site = (struct site){.rule_origin = SITE_RULE_NONE};
    if (query->is_return && query->arch->ends_with_call != NULL)
        site->follows_call = follows_call(binary_file(code), query);
    if (is_implied(code, query, &site->rule))
        site->rule_origin = SITE_RULE_IMPLIED;
    if (query->kind == SITE_HAS_RULE || query->kind == SITE_GO_HAS_RULE)
        return;

    uint64_t entry = examine_function(code, query, site);
    struct code_reader reader = {.read = read_code, .context = binary_file(code)};
    if (site->rule_origin == SITE_RULE_NONE && query->kind != SITE_GO_HAS_NO_RULE &&
        rule_infer(query->arch, reader, query->elf_address + query->is_return, query->is_return,
                   entry, &site->rule))
        site->rule_origin = SITE_RULE_INFERRED;
}
