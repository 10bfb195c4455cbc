# The x86-64 program that scripts map and unwind. It is never run. Its code is at file offset 0x1000,
# and the comments give the offsets that scripts use.

.macro function name, offset
    .org \offset - 0x1000, 0xcc
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro make_frame
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

    .text

function _start, 0x1000
    .cfi_undefined %rip
    call main
    hlt                         # 0x1005
end _start

function main, 0x1100
    make_frame
    call work
    hlt                         # 0x1109
end main

function work, 0x1200
    make_frame
    call leaf                   # 0x1204
    hlt                         # 0x1209
end work

function leaf, 0x1300
    .fill 15, 1, 0x90
    ret
end leaf

# It has one word of its own on the stack, and keeps no frame pointer.
function frameless, 0x1400
    sub $8, %rsp
    .cfi_def_cfa_offset 16
    call leaf
    hlt                         # 0x1409
end frameless

# Its call is its last instruction, so the return address is in the next function.
function ends_in_call, 0x1500
    sub $8, %rsp
    .cfi_def_cfa_offset 16
    call leaf
end ends_in_call

function follower, 0x1509
    ret
end follower

# Its rule needs a register that no sample has.
function bad_rule, 0x1600
    .cfi_def_cfa %xmm0, 8
    ret
end bad_rule

# Its return address is below the stack pointer.
function red_zone, 0x1700
    .cfi_offset %rip, -24
    ret
end red_zone

# A signal handler returns here. The interrupted address is at the top of the stack.
function trampoline, 0x1800
    .cfi_signal_frame
    nop
    syscall                     # 0x1801
end trampoline

# It has no rule, and none can be inferred.
    .org 0x1900 - 0x1000, 0xcc
    .type no_rule, @function
no_rule:
    mov %rax, %rsp
    ret
    .size no_rule, . - no_rule

    .org 0x1000, 0xcc
    .section .note.GNU-stack, "", @progbits
