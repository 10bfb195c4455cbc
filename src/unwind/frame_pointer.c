#include "unwind/frame_pointer.h"

bool unwind_could_return_to(const struct unwind_request *request, uint64_t runtime_address)
{
    struct unwind_code code = request->locate(request->context, runtime_address - 1);
    if (code.table == NULL)
        return code.region != NULL;

    /* A signal handler returns to a trampoline that never called it. */
    const struct rule *rule = unwind_table_lookup(code.table, code.elf_address, true);
    return (rule != NULL && rule->is_signal_frame) ||
           unwind_table_ends_call(code.table, code.elf_address);
}

bool unwind_holds_return_address(const struct unwind_request *request, struct unwind_memory *memory,
                                 uint64_t from, uint64_t to)
{
    for (uint64_t at = from; at < to; at += memory->word_size) {
        uint64_t word;
        if (!memory_read(memory, at, memory->word_size, &word) ||
            unwind_could_return_to(request, word))
            return true;
    }
    return false;
}

static bool frame_is_own(const struct unwind_request *request, const struct unwind_frame *frame,
                         const struct unwind_code *code, struct unwind_memory *memory, uint64_t sp,
                         uint64_t fp)
{
    /* Generated code may not be readable. Its compilers keep frames except in leaves and prologues,
     * where the return address is at the top of the stack, or under the saved frame pointer. */
    if (code->is_generated && request->arch->link_column != 0) {
        uint64_t link = 0, saved = 1;
        registers_get(&request->registers, request->arch->link_column, &link);
        memory_read(memory, fp + memory->word_size, memory->word_size, &saved);
        return frame->is_return || link == saved ||
               request->locate(request->context, link).region == code->region;
    }
    if (code->runtime != NULL)
        return code->runtime->owns_frame(request, frame, memory, sp, fp);
    if (code->is_generated) {
        uint64_t top = 0;
        memory_read(memory, sp, memory->word_size, &top);
        uint64_t slot = top == fp ? sp + memory->word_size : sp;
        return frame->is_return ||
               !unwind_holds_return_address(request, memory, slot, MIN(slot + 1, fp));
    }
    if (code->table == NULL)
        return false;

    enum prologue prologue =
        unwind_table_prologue(code->table, code->elf_address, frame->is_return);
    if (prologue != PROLOGUE_UNKNOWN)
        return prologue == PROLOGUE_MADE_FRAME;

    /* If the frame were a caller's, this function's return address would lie below it. Not so in a
     * leaf, if that is left in a register. */
    if (request->arch->link_column != 0 && !frame->is_return)
        return false;
    return fp - sp <= SEARCHED_FRAME_MAX && !unwind_holds_return_address(request, memory, sp, fp);
}

bool frame_pointer_step(const struct unwind_request *request, const struct unwind_frame *frame,
                        const struct unwind_code *code, struct unwind_memory *memory,
                        struct unwind_registers *registers)
{
    const struct unwind_arch *arch = request->arch;
    uint64_t word = arch->word_size, sp = registers->values[arch->sp_column], fp, caller_fp,
             return_address;

    if (!registers_get(registers, arch->fp_column, &fp) || fp < sp || fp % word != 0 ||
        !memory_read(memory, fp, arch->word_size, &caller_fp) ||
        !memory_read(memory, fp + word, arch->word_size, &return_address) ||
        !unwind_could_return_to(request, unwind_strip_signature(request, return_address)) ||
        !frame_is_own(request, frame, code, memory, sp, fp))
        return false;

    /* Nothing says where the function saved the other registers. */
    registers->known = 0;
    registers_set(registers, arch->pc_column, return_address);
    registers_set(registers, arch->sp_column, fp + 2 * word);
    registers_set(registers, arch->fp_column, caller_fp);

    /* The value stays as a lower bound. */
    if (arch->frames == FRAMES_RECORDED)
        registers_forget(registers, arch->sp_column);
    return true;
}
