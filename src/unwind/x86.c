#include "unwind/arch.h"

#include <elf.h>
#include <string.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP, COLUMNS };

/* All general registers, because hand-written code finds its frame through any of them. The gap in
 * perf's numbering is the flags and the segment registers. */
enum { PERF_AX_TO_IP = 0x0001ff, PERF_R8_TO_R15 = 0xff0000 };
static const uint8_t perf_columns[] = {
    RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, [16] = R8, R9, R10, R11, R12, R13, R14, R15,
};

/* The length of `call *operand` from its opcode on, given its ModRM and SIB bytes. */
static unsigned indirect_call_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return 2;

    bool has_sib = base == 4;
    bool has_no_base = mode == 0 && (has_sib ? sib & 7 : base) == 5;
    unsigned displacement = mode == 1 ? 1 : (mode == 2 || has_no_base ? 4 : 0);
    return 2 + has_sib + displacement;
}

static bool ends_with_call(const uint8_t code[UNWIND_CALL_BYTES])
{
    enum { CALL_DIRECT = 0xe8, CALL_DIRECT_LENGTH = 5, GROUP_5 = 0xff, GROUP_5_CALL = 2 };
    const uint8_t *end = code + UNWIND_CALL_BYTES;

    for (unsigned length = 2; length <= 7; length++) {
        const uint8_t *call = end - length;
        if (call[0] == GROUP_5 && (call[1] >> 3 & 7) == GROUP_5_CALL &&
            indirect_call_length(call[1], length > 2 ? call[2] : 0) == length)
            return true;
    }
    return end[-CALL_DIRECT_LENGTH] == CALL_DIRECT;
}

/* The 64-bit forms of the move are these after a prefix. */
static bool has_frame(const uint8_t *prologue, size_t size, uint32_t next)
{
    enum { PUSH_BP = 0x55, RET = 0xc3 };
    static const char mov_sp_to_bp[][2] = {{'\x89', '\xe5'}, {'\x8b', '\xec'}};

    /* Compilers schedule other instructions before and between the two that matter. */
    const uint8_t *push = memchr(prologue, PUSH_BP, size);
    if (push == NULL || (next & 0xff) == RET)
        return false;
    size_t rest = size - (size_t)(push - prologue);
    return memmem(push, rest, mov_sp_to_bp[0], 2) || memmem(push, rest, mov_sp_to_bp[1], 2);
}

/* mov $__NR_rt_sigreturn, %rax; syscall. The registers follow the start of a ucontext. */
static const uint8_t context_slots[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
static const struct signal_return signal_returns[] = {
    {{0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05}, 9, 7, 40, context_slots},
    {.size = 0},
};

const struct unwind_arch unwind_arch_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .column_count = COLUMNS,
    .pc_column = RIP,
    .sp_column = RSP,
    .fp_column = RBP,
    .perf_register_mask = PERF_AX_TO_IP | PERF_R8_TO_R15,
    .perf_register_columns = perf_columns,
    .signal_returns = signal_returns,
    .narrow = &unwind_arch_i386,
    .ends_with_call = ends_with_call,
    .has_frame = has_frame,
};

enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP, NARROW_COLUMNS };

/* sigreturn follows a pop of the signal's number. rt_sigreturn's frame has three arguments and a
 * siginfo before its ucontext. */
static const uint8_t narrow_slots[] = {11, 10, 9, 8, 7, 6, 5, 4, 14};
static const struct signal_return narrow_signal_returns[] = {
    {{0x58, 0xb8, 0x77, 0x00, 0x00, 0x00, 0xcd, 0x80}, 8, 0, 4, narrow_slots},
    {{0xb8, 0xad, 0x00, 0x00, 0x00, 0xcd, 0x80}, 7, 5, 12 + 128 + 20, narrow_slots},
    {.size = 0},
};

const struct unwind_arch unwind_arch_i386 = {
    .signal_returns = narrow_signal_returns,
    .elf_machine = EM_386,
    .word_size = 4,
    .column_count = NARROW_COLUMNS,
    .pc_column = EIP,
    .sp_column = ESP,
    .fp_column = EBP,
    .perf_register_mask = PERF_AX_TO_IP,
    .perf_register_columns = (const uint8_t[]){EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP},
    .ends_with_call = ends_with_call,
    .has_frame = has_frame,
};
