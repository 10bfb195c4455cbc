#include "unwind/x86_switch.h"

#include "unwind/x86_decode.h"

enum { WORD = 8, STARTING_CODE_MAX = 256 };

bool x86_starts_stack(struct cursor code, size_t *from_offset)
{
    if (cursor_left(&code) > STARTING_CODE_MAX)
        return false;

    int64_t pushed = 0;
    size_t switched_at = 0;
    bool has_called = false, calls_register = false, has_trap = false;
    struct x86_instruction in;
    while (!has_trap && x86_decode_next(&code, &in)) {
        enum x86_flow flow = x86_flow_of(&in);
        struct x86_stack_change change = x86_stack_change(&in);
        if (flow == X86_RETURN || flow == X86_JUMP || flow == X86_INDIRECT_JUMP)
            return false;
        if (flow == X86_BRANCH && (uint64_t)in.immediate >= cursor_left(&code))
            return false;
        if (flow == X86_CALL && !has_called && pushed > 0 && switched_at == 0)
            return false;

        if (!has_called && change.kind == STACK_MOVED)
            pushed -= change.distance;
        if (!has_called && change.kind == STACK_REPLACED)
            switched_at = cursor_offset(&code);
        has_called |= flow == X86_CALL;
        calls_register |= flow == X86_CALL && in.opcode == X86_GROUP_5 && in.rm != X86_NO_REGISTER;
        has_trap = flow == X86_DEAD_END;
    }

    /* A compiler too may call with no frame: a function that it knows needs none, or a profiling
     * hook. Neither call is through a register, or is followed by a trap. */
    *from_offset = switched_at;
    bool is_at_end = has_trap || cursor_left(&code) == 0;
    return has_called && is_at_end && (calls_register || has_trap || switched_at != 0) &&
           !x86_has_return(code);
}

bool x86_has_switched(struct cursor code, size_t offset)
{
    struct x86_instruction in;
    while (cursor_offset(&code) < offset && x86_decode_next(&code, &in)) {
        if (x86_stack_change(&in).kind == STACK_REPLACED)
            return true;
    }
    return false;
}

/* What a register holds, in terms of the registers at the offset that was asked about. */
struct value {
    enum { UNKNOWN, SUM, LOADED } kind; /* `base` + `offset`, or the word at that address */
    unsigned base;
    int64_t offset;
};

struct machine {
    struct value registers[X86_NO_REGISTER + 1]; /* the last is always unknown */
    struct value pushed_at, pushed;              /* of the last push */
};

static struct value plus(struct value value, int64_t offset)
{
    if (value.kind != SUM)
        return (struct value){.kind = UNKNOWN};
    return (struct value){.kind = SUM, .base = value.base, .offset = value.offset + offset};
}

static struct value load(const struct machine *machine, struct value address)
{
    const struct value *pushed_at = &machine->pushed_at;
    if (address.kind != SUM)
        return (struct value){.kind = UNKNOWN};
    if (pushed_at->kind == SUM && pushed_at->base == address.base &&
        pushed_at->offset == address.offset)
        return machine->pushed;
    return (struct value){.kind = LOADED, .base = address.base, .offset = address.offset};
}

static void set(struct machine *machine, unsigned number, struct value value)
{
    if (number != X86_NO_REGISTER)
        machine->registers[number] = value;
}

static struct value pop(struct machine *machine)
{
    struct value *sp = &machine->registers[X86_SP];
    struct value value = load(machine, *sp);
    *sp = plus(*sp, WORD);
    return value;
}

static struct value address_operand(const struct machine *machine, const struct x86_instruction *in)
{
    return plus(machine->registers[in->base], in->displacement);
}

static struct value operand(const struct machine *machine, const struct x86_instruction *in)
{
    return in->rm != X86_NO_REGISTER ? machine->registers[in->rm]
                                     : load(machine, address_operand(machine, in));
}

static bool is_preserved(unsigned number)
{
    enum { BX = 3, R12 = 12 };
    return number == BX || number == X86_BP || number >= R12;
}

static void forget_unpreserved(struct machine *machine)
{
    for (unsigned number = 0; number < X86_NO_REGISTER; number++) {
        if (number != X86_SP && !is_preserved(number))
            machine->registers[number].kind = UNKNOWN;
    }
}

static void execute(struct machine *machine, const struct x86_instruction *in)
{
    enum { PUSH = 0x50, POP = 0x58, STORE = 0x89, LOAD = 0x8b, LEA = 0x8d };
    enum { SYSCALL = X86_TWO_BYTE + 0x05 };
    struct x86_stack_change change = x86_stack_change(in);
    struct value *registers = machine->registers;

    if (x86_flow_of(in) == X86_CALL || in->opcode == SYSCALL) {
        forget_unpreserved(machine);
    } else if ((in->opcode & ~7U) == POP) {
        set(machine, in->reg, pop(machine));
    } else if (change.kind == STACK_MOVED) {
        bool is_push = (in->opcode & ~7U) == PUSH;
        registers[X86_SP] = plus(registers[X86_SP], change.distance);
        if (change.distance < 0) {
            machine->pushed_at = registers[X86_SP];
            machine->pushed = registers[is_push ? in->reg : X86_NO_REGISTER];
        }
    } else if (in->is_wide && in->opcode == STORE) {
        set(machine, in->rm, registers[in->reg]);
    } else if (in->is_wide && in->opcode == LOAD) {
        set(machine, in->reg, operand(machine, in));
    } else if (in->is_wide && in->opcode == LEA) {
        set(machine, in->reg, address_operand(machine, in));
    } else {
        set(machine, change.kind != STACK_KEPT ? X86_SP : x86_destination(in),
            (struct value){.kind = UNKNOWN});
    }
}

static uint8_t column_of(unsigned number)
{
    static const uint8_t columns[X86_NO_REGISTER] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    return columns[number];
}

/* A value in memory can be recovered only if that is the stack which is being resumed. */
static struct recipe recipe_for(uint8_t column, struct value value, struct value cfa)
{
    struct recipe recipe = {.kind = RECIPE_UNDEFINED, .column = column};
    int64_t offset = value.kind == LOADED ? value.offset - cfa.offset : value.offset;
    if (offset != (int32_t)offset)
        return recipe;
    if (value.kind == SUM) {
        recipe.kind = RECIPE_REGISTER;
        recipe.base = column_of(value.base);
        recipe.offset = (int32_t)offset;
    } else if (value.kind == LOADED && value.base == cfa.base) {
        recipe.kind = RECIPE_AT_CFA;
        recipe.offset = (int32_t)offset;
    }
    return recipe;
}

static bool make_rule(const struct machine *machine, struct value pc, struct rule *rule)
{
    const struct unwind_arch *arch = &unwind_arch_x86_64;
    struct value cfa = machine->registers[X86_SP];
    struct recipe return_address = recipe_for(arch->pc_column, pc, cfa);
    if (cfa.kind != SUM || return_address.kind == RECIPE_UNDEFINED)
        return false;

    *rule = (struct rule){
        .cfa = recipe_for(0, cfa, cfa),
        .return_column = arch->pc_column,
        .switches_stacks = true,
    };
    rule->recipes[rule->count++] = return_address;
    for (unsigned number = 0; number < X86_NO_REGISTER; number++) {
        if (is_preserved(number))
            rule->recipes[rule->count++] =
                recipe_for(column_of(number), machine->registers[number], cfa);
    }
    return true;
}

bool x86_resuming_rule(struct cursor code, size_t offset, struct rule *rule)
{
    struct machine machine = {.pushed_at.kind = UNKNOWN};
    for (unsigned number = 0; number < X86_NO_REGISTER; number++)
        machine.registers[number] = (struct value){.kind = SUM, .base = number, .offset = 0};

    struct x86_instruction in;
    cursor_seek(&code, offset);
    while (x86_decode_next(&code, &in)) {
        enum x86_flow flow = x86_flow_of(&in);
        if (flow == X86_RETURN)
            return make_rule(&machine, pop(&machine), rule);
        if (flow == X86_INDIRECT_JUMP)
            return make_rule(&machine, operand(&machine, &in), rule);
        if (flow != X86_ONWARD && flow != X86_CALL)
            return false;
        execute(&machine, &in);
    }
    return false;
}
