/* A large program has a million rows of call frame information but only a few thousand different
 * rules. So each rule is stored once, and a row is eight bytes: an offset into its function in the
 * high half, and a rule's number in the low half. Addresses recur, so answers are kept too. */
#include "unwind/table.h"

#include "base/idmap.h"
#include "base/short_name.h"
#include "unwind/go_rules.h"
#include "unwind/implied.h"
#include "unwind/inference.h"

enum { NO_RULE = 1 };

/* Past these, the rest of a binary has no rules. They bound what a hostile one can cost. */
enum { RULES_MAX = 1 << 18, ROWS_MAX = 1 << 24 };

struct row_range {
    uint32_t first, count;
};

struct unwind_table {
    const struct unwind_arch *arch;
    binary *code;
    GPtrArray *rules;         /* by number */
    GHashTable *rule_numbers; /* the reverse */
    GHashTable *expressions;  /* a set of GBytes, which the rules point into */
    GArray *rows;
    GArray *functions;      /* of row_range */
    idmap function_numbers; /* start and size -> 1 + index into `functions` */
    idmap answers;          /* address, and 0 unless inferred -> rule number */
};

static uint64_t mix_recipe(uint64_t hash, const struct recipe *recipe)
{
    uint64_t word =
        idmap_pair((uint32_t)recipe->kind << 16 | (uint32_t)recipe->column << 8 | recipe->base,
                   (uint32_t)recipe->offset);
    hash = ((hash ^ word) + (uintptr_t)recipe->expression) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The seed is an address, which differs in each run, so no file can be made whose rules collide. */
static guint hash_rule(const void *key)
{
    const struct rule *rule = key;
    uint64_t hash = mix_recipe((uintptr_t)hash_rule, &rule->cfa);
    for (unsigned i = 0; i < rule->count; i++)
        hash = mix_recipe(hash, &rule->recipes[i]);
    return (guint)hash;
}

static gboolean rules_equal(const void *a, const void *b)
{
    return rule_size(a) == rule_size(b) && memcmp(a, b, rule_size(a)) == 0;
}

unwind_table *unwind_table_new(binary *code)
{
    const GElf_Ehdr *header = &elf_file_facts(binary_file(code))->header;
    const struct unwind_arch *arch =
        unwind_arch_of_elf(header->e_machine, header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
                           header->e_ident[EI_DATA] == ELFDATA2MSB);
    if (arch == NULL)
        return NULL;

    unwind_table *table = g_new0(unwind_table, 1);
    table->arch = arch;
    table->code = code;
    table->rules = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(table->rules, NO_RULE + 1);
    table->rule_numbers = g_hash_table_new(hash_rule, rules_equal);
    table->expressions =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    table->rows = ARRAY_NEW(uint64_t);
    table->functions = ARRAY_NEW(struct row_range);
    return table;
}

void unwind_table_free(unwind_table *table)
{
    if (table == NULL)
        return;
    g_hash_table_unref(table->rule_numbers);
    g_ptr_array_unref(table->rules);
    g_hash_table_unref(table->expressions);
    g_array_unref(table->rows);
    g_array_unref(table->functions);
    idmap_clear(&table->function_numbers);
    idmap_clear(&table->answers);
    g_free(table);
}

const struct unwind_arch *unwind_table_arch(const unwind_table *table)
{
    return table->arch;
}

binary *unwind_table_binary(const unwind_table *table)
{
    return table->code;
}

/* The bytes that a binary returns last only until its next lookup, so the table keeps a copy. */
static void intern_expression(unwind_table *table, struct recipe *recipe)
{
    if (recipe->expression == NULL)
        return;
    g_autoptr(GBytes) bytes = g_bytes_new(recipe->expression, (size_t)recipe->offset);
    if (!g_hash_table_contains(table->expressions, bytes))
        g_hash_table_add(table->expressions, g_bytes_ref(bytes));
    recipe->expression = g_bytes_get_data(g_hash_table_lookup(table->expressions, bytes), NULL);
}

static uint32_t intern_rule(unwind_table *table, const struct rule *borrowed)
{
    struct rule own;
    struct rule *rule = memcpy(&own, borrowed, rule_size(borrowed));
    intern_expression(table, &rule->cfa);
    for (unsigned i = 0; i < rule->count; i++)
        intern_expression(table, &rule->recipes[i]);

    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(table->rule_numbers, rule));
    if (number != 0)
        return number;
    if (table->rules->len >= RULES_MAX)
        return NO_RULE;

    struct rule *copy = g_memdup2(rule, rule_size(rule));
    g_hash_table_insert(table->rule_numbers, copy, GUINT_TO_POINTER(table->rules->len));
    g_ptr_array_add(table->rules, copy);
    return table->rules->len - 1;
}

static void add_row(void *context, uint32_t offset, const struct rule *rule)
{
    unwind_table *table = context;
    if (table->rows->len > ROWS_MAX)
        return;

    bool is_last = table->rows->len == ROWS_MAX;
    uint64_t row =
        idmap_pair(offset, rule != NULL && !is_last ? intern_rule(table, rule) : NO_RULE);
    g_array_append_val(table->rows, row);
}

/* A function whose rules are stated, in one way or the other. */
struct stated {
    uint64_t start, size;
    bool is_go;
    struct go_function go;
    struct cfi_function cfi;
};

/* Go's own table comes first, since only that says where a goroutine's stack ends. It also lists
 * the C functions of a program, but has no frame sizes for them. */
static bool find_stated(unwind_table *table, uint64_t elf_address, struct stated *function)
{
    function->is_go =
        go_table_function_at(binary_go_table(table->code), elf_address, &function->go) &&
        function->go.frame_sizes != 0;
    if (!function->is_go && !binary_cfi_at(table->code, elf_address, &function->cfi))
        return false;
    function->start = function->is_go ? function->go.symbol.start : function->cfi.start;
    function->size = function->is_go ? function->go.symbol.size : function->cfi.size;
    return true;
}

static void compile(unwind_table *table, const struct stated *function, uint64_t columns,
                    rule_sink sink, void *context)
{
    if (function->is_go)
        go_rules_compile(table->arch, binary_go_table(table->code), &function->go, sink, context);
    else
        rule_compile(table->arch, &function->cfi, columns, sink, context);
}

static struct row_range rows_of(unwind_table *table, const struct stated *function)
{
    uint32_t *number =
        idmap_slot(&table->function_numbers, function->start, (uint32_t)function->size);
    if (*number == 0) {
        struct row_range rows = {.first = table->rows->len};
        compile(table, function, RULE_ALL_COLUMNS, add_row, table);
        rows.count = table->rows->len - rows.first;
        g_array_append_val(table->functions, rows);
        *number = table->functions->len;
    }
    return g_array_index(table->functions, struct row_range, *number - 1);
}

static uint32_t find_rule(unwind_table *table, uint64_t elf_address)
{
    struct stated function;
    struct rule implied;
    if (!find_stated(table, elf_address, &function))
        return implied_rule(table->arch, table->code, elf_address, &implied)
                   ? intern_rule(table, &implied)
                   : NO_RULE;
    if (function.is_go && implied_signal_rule(table->arch, table->code, elf_address, &implied))
        return intern_rule(table, &implied);

    struct row_range range = rows_of(table, &function);
    if (range.count == 0)
        return NO_RULE;
    const uint64_t *rows = &g_array_index(table->rows, uint64_t, range.first);
    uint64_t key = idmap_pair((uint32_t)(elf_address - function.start), UINT32_MAX);
    return (uint32_t)rows[count_at_most(rows, range.count, sizeof *rows, key) - 1];
}

const struct rule *unwind_table_lookup(unwind_table *table, uint64_t elf_address)
{
    uint32_t *number = idmap_slot(&table->answers, elf_address, 0);
    if (*number == 0)
        *number = find_rule(table, elf_address);
    return g_ptr_array_index(table->rules, *number);
}

static bool read_code(void *file, uint64_t elf_address, void *buffer, size_t size)
{
    return elf_file_read_code(file, elf_address, buffer, size);
}

static uint32_t infer_rule(unwind_table *table, uint64_t elf_address, bool is_return)
{
    /* The cold part of a function has a symbol of its own, but is entered with a frame. */
    struct symbol function;
    bool has_start = binary_function_at(table->code, elf_address - is_return, &function) &&
                     !strstr(function.name + short_name_uncloned_length(function.name), ".cold");
    struct rule rule;
    struct code_reader code = {read_code, binary_file(table->code)};
    return rule_infer(table->arch, code, elf_address, is_return, has_start ? function.start : 0,
                      &rule)
               ? intern_rule(table, &rule)
               : NO_RULE;
}

const struct rule *unwind_table_infer(unwind_table *table, uint64_t elf_address, bool is_return)
{
    struct stated function;
    if (find_stated(table, elf_address - is_return, &function) && function.is_go)
        return NULL;
    uint32_t *number = idmap_slot(&table->answers, elf_address, 1 + is_return);
    if (*number == 0)
        *number = infer_rule(table, elf_address, is_return);
    return g_ptr_array_index(table->rules, *number);
}

struct scan {
    uint64_t function_start;
    unwind_row_sink sink;
    void *context;
};

static void pass_row(void *context, uint32_t offset, const struct rule *rule)
{
    const struct scan *scan = context;
    scan->sink(scan->context, scan->function_start + offset, rule);
}

void unwind_table_scan(unwind_table *table, uint64_t elf_address, uint64_t size,
                       unwind_row_sink sink, void *context)
{
    enum { FUNCTION_ALIGNMENT = 16 };
    const struct unwind_arch *arch = table->arch;
    uint64_t columns = UINT64_C(1) << arch->pc_column | UINT64_C(1) << arch->sp_column |
                       UINT64_C(1) << arch->fp_column | UINT64_C(1) << arch->link_column;
    for (uint64_t at = elf_address; at - elf_address < size;) {
        struct stated function;
        if (!find_stated(table, at, &function)) {
            at = (at | (FUNCTION_ALIGNMENT - 1)) + 1;
            continue;
        }
        compile(table, &function, columns, pass_row, &(struct scan){function.start, sink, context});
        at = MAX(function.start + function.size, at + 1);
        sink(context, at, NULL);
    }
}
