#include "unwind/expression.h"

#include <dwarf.h>

enum { DEPTH_MAX = 32, STEPS_MAX = 256 };

/* Any fault fails `code`, which also ends the program. */
struct machine {
    struct cursor code;
    const struct unwind_registers *registers;
    struct unwind_memory *memory;
    uint64_t stack[DEPTH_MAX];
    unsigned depth;
};

static bool require(struct machine *m, bool condition)
{
    if (!condition)
        cursor_fail(&m->code);
    return condition;
}

static void push(struct machine *m, uint64_t value)
{
    if (require(m, m->depth < DEPTH_MAX))
        m->stack[m->depth++] = value;
}

static uint64_t peek(struct machine *m, unsigned below_top)
{
    return require(m, below_top < m->depth) ? m->stack[m->depth - 1 - below_top] : 0;
}

static uint64_t pop(struct machine *m)
{
    return require(m, m->depth > 0) ? m->stack[--m->depth] : 0;
}

static void push_register(struct machine *m, uint64_t column)
{
    uint64_t value = 0;
    require(m, registers_get(m->registers, column, &value));
    push(m, value + (uint64_t)cursor_sleb(&m->code));
}

static void dereference(struct machine *m, unsigned size)
{
    uint64_t address = pop(m), value = 0;
    require(m, !m->code.failed && size >= 1 && size <= 8 &&
                   memory_read(m->memory, address, size, &value));
    push(m, value);
}

/* Moves the top of the stack down below the next `count` entries. */
static void sink_top(struct machine *m, unsigned count)
{
    if (!require(m, count < m->depth))
        return;
    uint64_t *place = &m->stack[m->depth - 1 - count], top = place[count];
    memmove(place + 1, place, count * sizeof *place);
    *place = top;
}

static void branch_if(struct machine *m, bool condition)
{
    int64_t distance = cursor_int(&m->code, 2);
    if (condition)
        cursor_seek(&m->code, cursor_offset(&m->code) + (uint64_t)distance);
}

static uint64_t binary_operation(struct machine *m, uint8_t opcode)
{
    uint64_t b = pop(m), a = pop(m);
    int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;

    /* clang-format off */
    switch (opcode) {
    case DW_OP_plus:  return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul:   return a * b;
    case DW_OP_and:   return a & b;
    case DW_OP_or:    return a | b;
    case DW_OP_xor:   return a ^ b;
    case DW_OP_shl:   return b < 64 ? a << b : 0;
    case DW_OP_shr:   return b < 64 ? a >> b : 0;
    case DW_OP_shra:  return (uint64_t)(signed_a >> MIN(b, 63));
    case DW_OP_eq:    return a == b;
    case DW_OP_ne:    return a != b;
    case DW_OP_lt:    return signed_a < signed_b;
    case DW_OP_le:    return signed_a <= signed_b;
    case DW_OP_gt:    return signed_a > signed_b;
    case DW_OP_ge:    return signed_a >= signed_b;
    case DW_OP_mod:   return require(m, b != 0) ? a % b : 0;
    case DW_OP_div:
        if (signed_b == -1)
            return -a;
        return require(m, b != 0) ? (uint64_t)(signed_a / signed_b) : 0;
    default:
        return require(m, false);
    }
    /* clang-format on */
}

static void execute(struct machine *m, uint8_t opcode)
{
    struct cursor *code = &m->code;

    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(m, opcode - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_const8s: {
        /* These come in pairs, unsigned then signed, of doubling size. */
        unsigned index = opcode - DW_OP_const1u, size = 1U << index / 2;
        push(m, index % 2 == 0 ? cursor_uint(code, size) : (uint64_t)cursor_int(code, size));
        break;
    }
    case DW_OP_constu:
        push(m, cursor_uleb(code));
        break;
    case DW_OP_consts:
        push(m, (uint64_t)cursor_sleb(code));
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(m, opcode - DW_OP_breg0);
        break;
    case DW_OP_bregx:
        push_register(m, cursor_uleb(code));
        break;
    case DW_OP_deref:
        dereference(m, m->memory->word_size);
        break;
    case DW_OP_deref_size:
        dereference(m, cursor_u8(code));
        break;
    case DW_OP_dup:
        push(m, peek(m, 0));
        break;
    case DW_OP_over:
        push(m, peek(m, 1));
        break;
    case DW_OP_pick:
        push(m, peek(m, cursor_u8(code)));
        break;
    case DW_OP_drop:
        pop(m);
        break;
    case DW_OP_swap:
        sink_top(m, 1);
        break;
    case DW_OP_rot:
        sink_top(m, 2);
        break;
    case DW_OP_plus_uconst:
        push(m, cursor_uleb(code));
        push(m, binary_operation(m, DW_OP_plus));
        break;
    case DW_OP_neg:
        push(m, -pop(m));
        break;
    case DW_OP_not:
        push(m, ~pop(m));
        break;
    case DW_OP_abs: {
        uint64_t value = pop(m);
        push(m, (int64_t)value < 0 ? -value : value);
        break;
    }
    case DW_OP_skip:
        branch_if(m, true);
        break;
    case DW_OP_bra:
        branch_if(m, pop(m) != 0);
        break;
    case DW_OP_nop:
        break;
    default:
        push(m, binary_operation(m, opcode));
    }
}

bool expression_evaluate(const uint8_t *code, size_t size, const struct unwind_registers *registers,
                         struct unwind_memory *memory, const uint64_t *cfa, uint64_t *result)
{
    struct machine m = {
        .code = cursor_over_native(code, size),
        .registers = registers,
        .memory = memory,
        .depth = 0,
    };
    if (cfa != NULL)
        push(&m, *cfa);

    for (unsigned steps = 0; cursor_left(&m.code) > 0 && require(&m, steps < STEPS_MAX); steps++)
        execute(&m, cursor_u8(&m.code));
    *result = pop(&m);
    return !m.code.failed;
}
