#include "unwind/rule.h"

#include <dwarf.h>

/* Compilers nest DW_CFA_remember_state one deep. */
enum { REMEMBERED_MAX = 8 };

/* One row of the table that call frame information describes. */
struct row {
    struct recipe cfa;
    uint64_t changed; /* a bit for each register that is not RECIPE_SAME */
    struct recipe registers[UNWIND_COLUMNS_MAX];
};

struct compiler {
    const struct unwind_arch *arch;
    const struct cfi_function *function;
    uint64_t columns;
    rule_sink sink;
    void *context;

    struct cursor code;
    uint64_t offset; /* into the function, where `row` begins to hold */
    struct row row, initial;
    struct row *remembered;
    unsigned remembered_count;
};

static uint64_t column_of(const struct compiler *c, uint64_t dwarf_number)
{
    return c->arch->column_of != NULL ? c->arch->column_of(dwarf_number) : dwarf_number;
}

/* Debuggers let a stack go down only at a signal frame, so OCaml gives that mark to its functions
 * that switch stacks. Unlike a signal frame, those have their return address where a call put it.
 */
static bool returns_to_call(const struct compiler *c, uint8_t return_column)
{
    const struct recipe *recipe = &c->row.registers[return_column];
    return recipe->kind == RECIPE_SAME ||
           (recipe->kind == RECIPE_AT_CFA && recipe->offset == -(int32_t)c->arch->word_size);
}

static void emit(const struct compiler *c)
{
    struct rule rule;
    memset(&rule, 0, offsetof(struct rule, recipes));
    rule.cfa = c->row.cfa;
    rule.return_column = (uint8_t)column_of(c, c->function->return_column);
    rule.switches_stacks = c->function->is_signal_frame && returns_to_call(c, rule.return_column);
    rule.is_signal_frame = c->function->is_signal_frame && !rule.switches_stacks;

    for (uint64_t rest = c->row.changed & c->columns; rest != 0; rest &= rest - 1)
        rule.recipes[rule.count++] = c->row.registers[__builtin_ctzll(rest)];
    c->sink(c->context, (uint32_t)c->offset, &rule);
}

static void move_to(struct compiler *c, uint64_t offset)
{
    if (offset < c->offset)
        cursor_fail(&c->code);
    if (c->code.failed || offset == c->offset)
        return;
    emit(c);
    c->offset = offset;
}

static void advance(struct compiler *c, uint64_t units)
{
    move_to(c, c->offset + units * c->function->code_alignment);
}

static int32_t narrow(struct compiler *c, int64_t offset)
{
    if (offset != (int32_t)offset)
        cursor_fail(&c->code);
    return (int32_t)offset;
}

static int32_t scaled(struct compiler *c, int64_t factor)
{
    return narrow(c, (int64_t)narrow(c, factor) * narrow(c, c->function->data_alignment));
}

static int64_t unsigned_operand(struct compiler *c)
{
    uint64_t operand = cursor_uleb(&c->code);
    return (int64_t)MIN(operand, (uint64_t)INT64_MAX);
}

static struct recipe from_cfa(struct compiler *c, enum recipe_kind kind, int64_t factor)
{
    return (struct recipe){.kind = kind, .offset = scaled(c, factor)};
}

static struct recipe from_register(struct compiler *c)
{
    uint64_t base = column_of(c, cursor_uleb(&c->code));
    if (base >= c->arch->column_count)
        return (struct recipe){.kind = RECIPE_UNDEFINED};
    return (struct recipe){.kind = RECIPE_REGISTER, .base = (uint8_t)base};
}

static struct recipe from_expression(struct compiler *c, enum recipe_kind kind)
{
    int32_t size = narrow(c, unsigned_operand(c));
    const uint8_t *expression = cursor_bytes(&c->code, (uint64_t)size);
    return (struct recipe){.kind = kind, .expression = expression, .offset = size};
}

/* Reads the operands of an instruction that sets the recipe for `column`. */
static struct recipe read_recipe(struct compiler *c, uint8_t opcode, uint64_t column)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
        return from_cfa(c, RECIPE_AT_CFA, unsigned_operand(c));
    case DW_CFA_offset_extended_sf:
        return from_cfa(c, RECIPE_AT_CFA, cursor_sleb(&c->code));
    case DW_CFA_GNU_negative_offset_extended:
        return from_cfa(c, RECIPE_AT_CFA, -unsigned_operand(c));
    case DW_CFA_val_offset:
        return from_cfa(c, RECIPE_CFA, unsigned_operand(c));
    case DW_CFA_val_offset_sf:
        return from_cfa(c, RECIPE_CFA, cursor_sleb(&c->code));
    case DW_CFA_register:
        return from_register(c);
    case DW_CFA_expression:
        return from_expression(c, RECIPE_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return from_expression(c, RECIPE_EXPRESSION);
    case DW_CFA_restore_extended:
        return column < c->arch->column_count ? c->initial.registers[column] : (struct recipe){0};
    case DW_CFA_undefined:
        return (struct recipe){.kind = RECIPE_UNDEFINED};
    case DW_CFA_same_value:
        return (struct recipe){.kind = RECIPE_SAME};
    default:
        cursor_fail(&c->code);
        return (struct recipe){0};
    }
}

static void set_recipe(struct compiler *c, uint8_t opcode, uint64_t dwarf_number)
{
    uint64_t column = column_of(c, dwarf_number);
    struct recipe recipe = read_recipe(c, opcode, column);
    recipe.column = (uint8_t)column;
    if (column >= c->arch->column_count)
        return;
    c->row.registers[column] = recipe;
    c->row.changed &= ~(UINT64_C(1) << column);
    c->row.changed |= (uint64_t)(recipe.kind != RECIPE_SAME) << column;
}

static void set_cfa_register(struct compiler *c)
{
    /* Meaningless after an expression, since the offset is then unknown. */
    bool has_offset = c->row.cfa.kind != RECIPE_EXPRESSION;
    int32_t offset = c->row.cfa.offset;
    c->row.cfa = from_register(c);
    c->row.cfa.offset = offset;
    if (!has_offset)
        c->row.cfa.kind = RECIPE_UNDEFINED;
}

static void set_cfa_offset(struct compiler *c, int32_t offset)
{
    if (c->row.cfa.kind == RECIPE_EXPRESSION)
        c->row.cfa = (struct recipe){.kind = RECIPE_UNDEFINED};
    c->row.cfa.offset = offset;
}

static void execute_extended(struct compiler *c, uint8_t opcode)
{
    const struct cfi_function *function = c->function;

    switch (opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_AARCH64_negate_ra_state: /* a signed address is told by its looks */
        if (!c->arch->signs_return_addresses)
            cursor_fail(&c->code);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(&c->code);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(c, cursor_uint(&c->code, 1U << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_set_loc:
        move_to(c, cfi_read_address(&c->code, function->address_encoding, &function->section) -
                       function->start);
        break;
    case DW_CFA_def_cfa:
        c->row.cfa = from_register(c);
        set_cfa_offset(c, narrow(c, unsigned_operand(c)));
        break;
    case DW_CFA_def_cfa_sf:
        c->row.cfa = from_register(c);
        set_cfa_offset(c, scaled(c, cursor_sleb(&c->code)));
        break;
    case DW_CFA_def_cfa_register:
        set_cfa_register(c);
        break;
    case DW_CFA_def_cfa_offset:
        set_cfa_offset(c, narrow(c, unsigned_operand(c)));
        break;
    case DW_CFA_def_cfa_offset_sf:
        set_cfa_offset(c, scaled(c, cursor_sleb(&c->code)));
        break;
    case DW_CFA_def_cfa_expression:
        c->row.cfa = from_expression(c, RECIPE_EXPRESSION);
        break;
    case DW_CFA_remember_state:
        if (c->remembered_count < REMEMBERED_MAX)
            c->remembered[c->remembered_count++] = c->row;
        else
            cursor_fail(&c->code);
        break;
    case DW_CFA_restore_state:
        if (c->remembered_count > 0)
            c->row = c->remembered[--c->remembered_count];
        else
            cursor_fail(&c->code);
        break;
    default:
        set_recipe(c, opcode, cursor_uleb(&c->code));
    }
}

static bool execute(struct compiler *c, struct cursor code)
{
    c->code = code;
    while (cursor_left(&c->code) > 0 && c->offset < c->function->size) {
        /* The three commonest instructions hold an operand in their opcode. */
        uint8_t opcode = cursor_u8(&c->code), operand = opcode & 0x3f;
        if ((opcode & 0xc0) == DW_CFA_advance_loc)
            advance(c, operand);
        else if ((opcode & 0xc0) == DW_CFA_offset)
            set_recipe(c, DW_CFA_offset_extended, operand);
        else if ((opcode & 0xc0) == DW_CFA_restore)
            set_recipe(c, DW_CFA_restore_extended, operand);
        else
            execute_extended(c, opcode);
    }
    return !c->code.failed;
}

void rule_compile(const struct unwind_arch *arch, const struct cfi_function *function,
                  uint64_t columns, rule_sink sink, void *context)
{
    struct row remembered[REMEMBERED_MAX];
    struct compiler c = {
        .arch = arch,
        .function = function,
        .columns = columns,
        .sink = sink,
        .context = context,
        .remembered = remembered,
    };

    bool is_sound = column_of(&c, function->return_column) < arch->column_count &&
                    execute(&c, function->initial_instructions);
    c.initial = c.row;
    is_sound = is_sound && execute(&c, function->instructions);

    if (c.offset >= function->size)
        return;
    if (is_sound)
        emit(&c);
    else
        sink(context, (uint32_t)c.offset, NULL);
}

const struct recipe *rule_frame_record(const struct unwind_arch *arch, const struct rule *rule)
{
    const struct recipe *fp = rule_recipe(rule, arch->fp_column);
    const struct recipe *link = rule_recipe(rule, rule->return_column);
    bool is_pair = fp != NULL && link != NULL && fp->kind == RECIPE_AT_CFA &&
                   link->kind == RECIPE_AT_CFA &&
                   (int64_t)link->offset - fp->offset == arch->word_size;
    return is_pair ? fp : NULL;
}

bool rule_keeps_frame_pointer(const struct unwind_arch *arch, const struct rule *rule)
{
    if (arch->frames == FRAMES_PUSHED)
        return rule->cfa.kind == RECIPE_REGISTER && rule->cfa.base == arch->fp_column &&
               rule->cfa.offset == 2 * (int32_t)arch->word_size;
    return arch->frames == FRAMES_BACK_CHAINED ||
           (!rule->is_signal_frame && rule_frame_record(arch, rule) != NULL);
}
