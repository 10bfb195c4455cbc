/* Finds where call frame information does not fit the instructions that it is for. Following it
 * there would take whatever is on the stack for a return address.
 *
 * Compilers get it right for their own code, so only what assembly is known to do is looked for:
 *
 * - A function between .cfi_startproc and .cfi_endproc with no other directive, or a naked function
 *   in C, keeps the rule of its first instruction. glibc's swapcontext() is one.
 * - An interpreter such as LuaJIT's is one function with the rule of its main loop, which does not
 *   hold in its prologues, its epilogue or its subroutines.
 * - Inline assembly moves to another stack without the compiler's knowledge.
 *
 * In each call, `code` is a whole function at `elf_address`. Each appends rule_corrections to
 * `corrections` in order of address, or none if it finds nothing wrong. */
#pragma once

#include "base/cursor.h"

enum correction_kind {
    CORRECTION_NONE,      /* the stated rule holds */
    CORRECTION_OFFSET,    /* it does, but the CFA is the stack pointer plus `cfa_offset` */
    CORRECTION_NO_RULE,   /* none is known */
    CORRECTION_OUTERMOST, /* there is no caller */
    CORRECTION_SWITCHED,  /* the stated rule does not hold if its base is the stack pointer */
};

/* It holds from `elf_address` until the next correction, or until the stated rule changes. */
struct rule_correction {
    uint64_t elf_address;
    enum correction_kind kind;
    int32_t cfa_offset;
};

/* For a function whose CFA is said to be always the stack pointer plus `stated_offset`. */
void x86_correct_constant_rule(struct cursor code, uint64_t elf_address, int32_t stated_offset,
                               GArray *corrections);

/* For any other function. */
void x86_correct_switches(struct cursor code, uint64_t elf_address, GArray *corrections);
