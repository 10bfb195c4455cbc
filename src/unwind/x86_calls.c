#include "unwind/x86_calls.h"

#include "unwind/x86_decode.h"

enum { CALL_DIRECT = 0xe8, CALL_DIRECT_SIZE = 5, TAIL_CALLS_MAX = 4, FUNCTION_SIZE_MAX = 16 << 10 };

/* The ways out of one function. */
struct exits {
    unsigned calls, tail_calls; /* to the callee that is sought; and to anywhere */
    uint64_t call, tail_target; /* of the last of each */
};

static bool find_exits(binary *code, uint64_t start, uint64_t callee, struct exits *exits)
{
    struct symbol function;
    if (!binary_function_at(code, start, &function) || function.start != start ||
        function.size > FUNCTION_SIZE_MAX)
        return false;
    g_autofree uint8_t *bytes = g_malloc(function.size);
    if (!elf_file_read_code(binary_file(code), start, bytes, function.size))
        return false;

    struct cursor rest = cursor_over(bytes, function.size);
    struct x86_instruction in;
    *exits = (struct exits){.calls = 0};
    while (x86_decode_next(&rest, &in)) {
        uint64_t next = start + cursor_offset(&rest), target = next + (uint64_t)in.immediate;
        if (in.opcode == CALL_DIRECT && target == callee) {
            exits->calls++;
            exits->call = next - 1;
        } else if (x86_flow_of(&in) == X86_JUMP && target - start >= function.size) {
            exits->tail_calls++;
            exits->tail_target = target;
        }
    }
    return cursor_left(&rest) == 0;
}

bool x86_find_call_between(binary *code, uint64_t inner_address, uint64_t outer_call,
                           uint64_t *found)
{
    uint8_t call[CALL_DIRECT_SIZE];
    struct symbol inner;
    if (!binary_function_at(code, inner_address, &inner) ||
        !elf_file_read_code(binary_file(code), outer_call + 1 - sizeof call, call, sizeof call) ||
        call[0] != CALL_DIRECT)
        return false;

    struct cursor distance = cursor_over(call + 1, sizeof call - 1);
    uint64_t start = outer_call + 1 + (uint64_t)cursor_int(&distance, sizeof call - 1);
    struct exits exits;
    for (int i = 0; i <= TAIL_CALLS_MAX && find_exits(code, start, inner.start, &exits); i++) {
        if (exits.calls > 0 || exits.tail_calls != 1) {
            *found = exits.call;
            return exits.calls == 1;
        }
        start = exits.tail_target;
    }
    return false;
}
