/* 64-bit POWER, under the little-endian ABI. Every function that calls has a frame on the back
 * chain, so rules are needed only to learn whether the innermost one has, and where its return
 * address is. */
#include "unwind/arch.h"

#include <elf.h>

enum { SP = 1, FP = 31, LR, PC, COLUMNS };
enum { DWARF_LR = 65, DWARF_SIGNAL_PC = 67, PERF_PC = 32, PERF_LR = 36 };

/* clang-format off */
static const uint8_t perf_columns[] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC, [PERF_LR] = LR,
};
/* clang-format on */

static uint64_t column_of(uint64_t dwarf_number)
{
    if (dwarf_number == DWARF_LR || dwarf_number == DWARF_SIGNAL_PC)
        return dwarf_number == DWARF_LR ? LR : PC;
    return dwarf_number <= FP ? dwarf_number : COLUMNS;
}

const struct unwind_arch unwind_arch_power = {
    .elf_machine = EM_PPC64,
    .word_size = 8,
    .column_count = COLUMNS,
    .pc_column = PC,
    .sp_column = SP,
    .fp_column = FP,
    .link_column = LR,
    .frames = FRAMES_BACK_CHAINED,
    .column_of = column_of,
    .perf_register_mask = UINT32_MAX | UINT64_C(1) << PERF_PC | UINT64_C(1) << PERF_LR,
    .perf_register_columns = perf_columns,
};
