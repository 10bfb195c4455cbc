#include "base/cursor.h"
#include "unwind/arch.h"
#include "unwind/inference.h"

#include <elf.h>

enum { FP = 29, LR, SP, PC, COLUMNS };

static bool ends_with_call(const uint8_t code[UNWIND_CALL_BYTES])
{
    struct cursor last = cursor_over(code + UNWIND_CALL_BYTES - 4, 4);
    return arm64_is_call(cursor_u32(&last));
}

static bool has_frame(const uint8_t *prologue, size_t size, uint32_t next)
{
    /* Before these, an epilogue has given the frame pointer back. */
    bool is_leaving = (next & 0xfe9ff000) == 0xd61f0000 || /* br, ret */
                      (next & 0xfc000000) == 0x14000000 || /* b */
                      (next & 0xffffffbf) == 0xd50323bf || /* autiasp, autibsp */
                      (next & 0xff8003ff) == 0x910003ff;   /* add sp, sp, #n */

    for (struct cursor code = cursor_over(prologue, size); cursor_left(&code) >= 4;) {
        if ((cursor_u32(&code) & 0xffc003ff) == 0x910003fd) /* add x29, sp, #n */
            return !is_leaving;
    }
    return false;
}

/* mov x8, #__NR_rt_sigreturn; svc 0. The registers follow a siginfo, the start of a ucontext, and
 * the fault address. */
static const struct signal_return signal_returns[] = {
    {{0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4}, 8, 4, 128 + 176 + 8, NULL}, {.size = 0}};

const struct unwind_arch unwind_arch_arm64 = {
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .column_count = COLUMNS,
    .pc_column = PC,
    .sp_column = SP,
    .fp_column = FP,
    .link_column = LR,
    .frames = FRAMES_RECORDED,
    .signs_return_addresses = true,
    .signal_returns = signal_returns,
    .perf_register_mask = (UINT64_C(1) << COLUMNS) - 1,
    .ends_with_call = ends_with_call,
    .has_frame = has_frame,
};
