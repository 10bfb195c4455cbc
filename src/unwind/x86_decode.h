/* Splits x86-64 code into instructions, as far as following the stack pointer needs. */
#pragma once

#include "base/cursor.h"

#define X86_INSTRUCTION_MAX 15

/* Registers as instructions number them. */
enum { X86_SP = 4, X86_BP = 5, X86_NO_REGISTER = 16 };

/* Added to an opcode. */
enum { X86_TWO_BYTE = 0x100, X86_VECTOR = 0x200 };

struct x86_instruction {
    unsigned size, opcode;
    bool is_wide;  /* its operands have 64 bits */
    unsigned reg;  /* ModRM's, which may extend the opcode; or the one in the opcode */
    unsigned rm;   /* the other operand if it is a register; else X86_NO_REGISTER */
    unsigned base; /* if that is memory at just a register and `displacement`; likewise */
    int64_t displacement, immediate;
};

/* Decodes the instruction at the start of `code`. False if it is invalid or incomplete. */
bool x86_decode(struct cursor code, struct x86_instruction *instruction);
