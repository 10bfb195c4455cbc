/* Crosses the frames of HotSpot's code cache, which holds its interpreter, its compiled methods and
 * its stubs.
 *
 * The interpreter keeps a frame pointer. Any other piece of code is a *blob*, which is found
 * through the segment map of its heap, and whose header gives the size of its frame. That settles a
 * frame that is in the middle of a Java call. Any other may be half built or half removed, which is
 * told from the instructions around it.
 *
 * A step first makes a plan of where the caller's registers are, and then carries that out. Each
 * frame gets one note. */
#pragma once

#include "walker.h"

enum hotspot_note_kind {
    HOTSPOT_NOTE_UNKNOWN,

    /* `object` is the Method, and `detail` the bytecode pointer that its frame has saved, or 0 on
     * entry. Adding `position`, which is signed, may give a newer one. */
    HOTSPOT_NOTE_INTERPRETED,

    /* The interpreter is between two methods. */
    HOTSPOT_NOTE_INTERPRETER,

    /* `object` is the Method. `detail` has the id of its compilation in the high half, and the
     * blob's offset in the code cache in the low. `position` is the offset in the blob. */
    HOTSPOT_NOTE_COMPILED,

    /* `object` is the name of the blob. `detail` is the address that was called, or 0. */
    HOTSPOT_NOTE_STUB,

    /* The stub by which the VM calls Java. */
    HOTSPOT_NOTE_CALL_STUB,

    /* The rest of a virtual thread's frames are in the Java heap. */
    HOTSPOT_NOTE_RETURN_BARRIER,
};

enum {
    HOTSPOT_HEAPS = 3,
    HOTSPOT_METHOD_ENTRIES = 4, /* for bytecode and for native methods, synchronized or not */
    HOTSPOT_HEADER_SIZE = 384,  /* of a heap block and its blob, as far as it is read */
    HOTSPOT_FREE_SEGMENT = 0xff,
    HOTSPOT_SEGMENT_HOPS = 24, /* each goes back by up to 254 segments, of at least 64 bytes */
};

/* An unsigned integer in a structure. A size of 0 says that this JVM has no such field. */
struct hotspot_field {
    __u16 offset, size;
};

struct hotspot_heap {
    __u64 start, size, segment_map;
};

/* Where the interpreter builds a method's frame. These are offsets from its own start. */
struct hotspot_method_entry {
    __u32 start, end;
    __u32 pop_return;  /* x86-64: the instruction that moves the return address to rax */
    __u32 push_return; /* x86-64: the one that puts it back */
    __u32 last;        /* the one that saves the caller's stack pointer */
};

struct hotspot_layout {
    __u64 cache_start, cache_size;
    __u64 interpreter_start, interpreter_size;
    __u64 call_stub_return;
    struct hotspot_heap heaps[HOTSPOT_HEAPS];
    struct hotspot_method_entry entries[HOTSPOT_METHOD_ENTRIES];
    __u32 all_entries_start, all_entries_end; /* the rest are intrinsics, which build no frame */
    __u32 segment_shift;
    __u32 block_header_size;   /* a blob follows this much of its heap block */
    __u32 nmethod_header_size; /* tells a compiled method from other blobs */
    __u32 is_sender_sp_in_x19; /* on arm64, and not in x13 */

    /* These count from the start of the heap block. A place in the code is an address if its field
     * has 8 bytes, and otherwise an offset in the blob. */
    struct hotspot_field is_used, name, size, header_size, code, frame_complete, frame_words;
    struct hotspot_field method, compile_id, deopt_handler, deopt_mh_handler, original_pc;
};

/* What is kept in the variables of a walk. */
struct hotspot_walk {
    __u64 java_caller; /* the index of the last frame that was found to be in a Java call */

    __u64 sender_sp; /* that register at the sample, if that was in generated code; or 0 */

    /* The blob at hand. */
    __u64 blob, blob_size, code, frame_complete, frame_size;

    /* The plan. A slot of 0 says that the value is already here. */
    __u64 caller_pc, caller_sp, caller_fp;
    __u64 pc_slot, fp_slot;
    __u64 may_leave_cache; /* the caller may be native code */

    __u64 call_target; /* see hotspot_follows_call() */
    __u64 cursor;      /* of a loop */
    __u64 word;        /* the last that was read */
};

_Static_assert(sizeof(struct hotspot_layout) <= RUNTIME_LAYOUT_SIZE, "the layout must fit");
_Static_assert(sizeof(struct hotspot_walk) <= sizeof((struct walk_state *)0)->variables,
               "the variables must fit");

/* DWARF's numbers of the registers that the interpreter and the adapters use. */
enum {
    HOTSPOT_RAX = 0,
    HOTSPOT_RBX = 3,
    HOTSPOT_RDI = 5,
    HOTSPOT_R11 = 11,
    HOTSPOT_R13 = 13,
    HOTSPOT_X13 = 13,
    HOTSPOT_X19 = 19,
    HOTSPOT_X20 = 20,
    HOTSPOT_METHOD_REGISTER = WALKER_IS_ARM64 ? 12 : HOTSPOT_RBX,
    HOTSPOT_BYTECODE_REGISTER = WALKER_IS_ARM64 ? 22 : HOTSPOT_R13,
};

/* How far below its frame pointer an interpreted frame has each of these. */
enum {
    HOTSPOT_SENDER_SP_SLOT = 8,
    HOTSPOT_LAST_SP_SLOT = 16,
    HOTSPOT_METHOD_SLOT = 24,
    HOTSPOT_BYTECODE_SLOT = WALKER_IS_ARM64 ? 72 : 64,
};

enum {
    HOTSPOT_FRAME_MAX = 1 << 20,
    HOTSPOT_BYTECODE_MAX = 1 << 16,

    /* The buffer holds this much of the code around a frame's address, and then what precedes a
     * return address. */
    HOTSPOT_CODE_BEFORE = WALKER_IS_ARM64 ? 64 : 16,
    HOTSPOT_CODE_SIZE = 192,
    HOTSPOT_CALL_SIZE = 16,
};

WALKER_FUNCTION bool hotspot_is_generated(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->cache_start < layout->cache_size;
}

/* With -XX:+UseLargePages, the kernel shows the code cache as a file. */
WALKER_FUNCTION bool hotspot_owns(const struct hotspot_layout *layout, __u64 address,
                                  bool is_in_file __attribute__((unused)))
{
    return hotspot_is_generated(layout, address);
}

WALKER_FUNCTION bool hotspot_is_interpreter(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->interpreter_start < layout->interpreter_size;
}

WALKER_FUNCTION struct hotspot_walk *hotspot_walk_of(const struct walker *walker)
{
    return (struct hotspot_walk *)walker->at->variables;
}

/* Bytes in the buffer */

/* Returns the 8 bytes at `offset`, which need not be aligned. */
WALKER_FUNCTION __u64 hotspot_load(const struct walker *walker, __u64 offset)
{
    if (!__builtin_constant_p(offset))
        WALKER_OPAQUE(offset);
    if (offset > WALKER_BUFFER_SIZE - 8)
        return 0;
    const char *bytes = (const char *)walker->at->buffer + offset;
#ifdef __bpf__
    return *(const __u64 *)bytes; /* a copy would be made a byte at a time */
#else
    __u64 value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return value;
#endif
}

WALKER_FUNCTION __u64 hotspot_low_bytes(__u64 value, __u64 count)
{
    __u64 unwanted_bits = (64 - 8 * count) % 64;
    return value << unwanted_bits >> unwanted_bits;
}

/* Returns a field of the header that is in the buffer. */
WALKER_FUNCTION __u64 hotspot_get(const struct walker *walker, const struct hotspot_field *field)
{
    return hotspot_low_bytes(hotspot_load(walker, field->offset), field->size);
}

/* Likewise, the address of a place in the blob. */
WALKER_FUNCTION __u64 hotspot_get_place(const struct walker *walker,
                                        const struct hotspot_field *field)
{
    return hotspot_get(walker, field) + hotspot_walk_of(walker)->blob * (1 - field->size / 8U);
}

/* Whether the bytes of `word` begin with those of a string literal, of which there are up to 8. */
#define HOTSPOT_BEGINS(word, text) \
    (hotspot_low_bytes(word, sizeof(text) - 1) == hotspot_pack(text, sizeof(text) - 1))

WALKER_FUNCTION __u64 hotspot_pack(const char *text, unsigned length)
{
    __u64 word = 0;
    for (unsigned i = 0; i < length; i++)
        word |= (__u64)(__u8)text[i] << 8 * i;
    return word;
}

WALKER_FUNCTION bool hotspot_read_code(struct walker *walker)
{
    struct walk_state *at = walker->at;
    return walker_read(walker, at->pc - HOTSPOT_CODE_BEFORE, at->buffer, HOTSPOT_CODE_SIZE);
}

/* Returns the code at `distance` bytes from the frame's address, after hotspot_read_code(). */
WALKER_FUNCTION __u64 hotspot_code(const struct walker *walker, __s64 distance)
{
    return hotspot_load(walker, (__u64)(HOTSPOT_CODE_BEFORE + distance));
}

#define HOTSPOT_CODE_IS(walker, distance, text) HOTSPOT_BEGINS(hotspot_code(walker, distance), text)

/* Blobs */

/* Puts the header of the blob that holds `address` in the buffer, and describes it in the walk. */
WALKER_FUNCTION bool hotspot_find_blob(struct walker *walker, const struct hotspot_layout *layout,
                                       __u64 address)
{
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    walk->blob = 0;
    for (int i = 0; i < HOTSPOT_HEAPS; i++) {
        const struct hotspot_heap *heap = &layout->heaps[i];
        if (address - heap->start < heap->size) {
            walk->blob = heap->start;
            walk->word = heap->segment_map;
        }
    }
    if (walk->blob == 0)
        return false;

    /* A segment's byte in the map says how far to go back, and is 0 at the start of a block. */
    __u8 *hop = (__u8 *)walker->at->buffer;
    walk->cursor = (address - walk->blob) >> layout->segment_shift % 64;
    for (int i = 0; i < HOTSPOT_SEGMENT_HOPS; i++) {
        if (!walker_read(walker, walk->word + walk->cursor, hop, 1) || *hop == HOTSPOT_FREE_SEGMENT)
            return false;
        if (*hop == 0)
            break;
        walk->cursor -= *hop;
    }
    walk->blob += walk->cursor << layout->segment_shift % 64;
    if (*hop != 0 || !walker_read(walker, walk->blob, walker->at->buffer, HOTSPOT_HEADER_SIZE))
        return false;

    walk->blob += layout->block_header_size;
    walk->blob_size = hotspot_get(walker, &layout->size);
    walk->code = hotspot_get_place(walker, &layout->code);
    walk->frame_complete = walk->code + hotspot_get(walker, &layout->frame_complete);
    walk->frame_size = 8 * hotspot_get(walker, &layout->frame_words);
    if (walk->frame_size > HOTSPOT_FRAME_MAX)
        walk->frame_size = 0; /* a stub whose frame has no fixed size says -1 */
    return hotspot_get(walker, &layout->is_used) != 0 && address - walk->blob < walk->blob_size;
}

/* Fills in the note for `address`, from the header that hotspot_find_blob() has just read. */
WALKER_FUNCTION void hotspot_note_blob(const struct walker *walker,
                                       const struct hotspot_layout *layout, __u64 address,
                                       struct runtime_note *note)
{
    const struct hotspot_walk *walk = hotspot_walk_of(walker);
    if (hotspot_get(walker, &layout->header_size) != layout->nmethod_header_size) {
        note->kind = HOTSPOT_NOTE_STUB;
        note->object = hotspot_get(walker, &layout->name);
        return;
    }
    note->kind = HOTSPOT_NOTE_COMPILED;
    note->object = hotspot_get(walker, &layout->method);
    note->detail =
        hotspot_get(walker, &layout->compile_id) << 32 | (walk->blob - layout->cache_start);
    note->position = (__u32)(address - walk->blob);
}

/* Whether Java code, or a stub that it called, could return to `address`. Sets the walk's
 * `call_target` if the call shows that, and otherwise clears it. */
WALKER_FUNCTION bool hotspot_follows_call(struct walker *walker,
                                          const struct hotspot_layout *layout, __u64 address)
{
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    walk->call_target = 0;
    if (!hotspot_is_generated(layout, address) ||
        !walker_read(walker, address - HOTSPOT_CALL_SIZE,
                     &walker->at->buffer[HOTSPOT_CODE_SIZE / 8], HOTSPOT_CALL_SIZE))
        return false;

    enum { END = HOTSPOT_CODE_SIZE + HOTSPOT_CALL_SIZE };
    if (WALKER_IS_ARM64) {
        __u32 call = (__u32)hotspot_load(walker, END - 4);
        if (call >> 26 == 0x25) { /* bl */
            walk->call_target = address - 4 + (__u64)((__s64)(__s32)(call << 6) >> 4);
            return true;
        }
        if ((call & 0xfffffc1f) == 0xd63f0000) /* blr */
            return true;
    } else if (HOTSPOT_BEGINS(hotspot_load(walker, END - 13), "\x49\xba") &&
               HOTSPOT_BEGINS(hotspot_load(walker, END - 3), "\x41\xff\xd2")) {
        walk->call_target = hotspot_load(walker, END - 11); /* mov $TARGET, %r10; call *%r10 */
        return true;
    } else if (HOTSPOT_BEGINS(hotspot_load(walker, END - 5), "\xe8")) {
        walk->call_target = address + (__u64)(__s64)(__s32)hotspot_load(walker, END - 4);
        return true;
    } else if ((hotspot_load(walker, END - 2) & 0xf8ff) == 0xd0ff) { /* call *REGISTER */
        return true;
    }

    /* The interpreter calls by pushing the address of one of its own entries, and jumping. */
    return hotspot_is_interpreter(layout, address);
}

/* Plans */

/* The return address and the caller's frame pointer are the two words below `end`. */
WALKER_FUNCTION void hotspot_plan_frame(struct walker *walker, __u64 end)
{
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    walk->caller_sp = end;
    walk->pc_slot = end - 8;
    walk->fp_slot = end - 16;
}

/* The code has not touched the stack or the frame pointer, or has restored them. */
WALKER_FUNCTION void hotspot_plan_no_frame(struct walker *walker)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    walk->caller_pc = at->link;
    walk->caller_sp = WALKER_IS_ARM64 ? at->sp : at->sp + 8;
    walk->pc_slot = WALKER_IS_ARM64 ? 0 : at->sp;
    walk->fp_slot = 0;
}

/* Gets the register in which the interpreter is given its caller's stack pointer. */
WALKER_FUNCTION bool hotspot_sender_sp(struct walker *walker, const struct hotspot_layout *layout,
                                       __u64 *sp)
{
    if (!WALKER_IS_ARM64)
        return walker_register(walker, HOTSPOT_R13, sp);
    return layout->is_sender_sp_in_x19 ? walker_register(walker, HOTSPOT_X19, sp)
                                       : walker_register(walker, HOTSPOT_X13, sp);
}

/* x86-64 */

#define HOTSPOT_PUSH_RBP "\x55"
#define HOTSPOT_POP_RBP "\x5d"
#define HOTSPOT_MOV_RSP_TO_RBP "\x48\x8b\xec"
#define HOTSPOT_ENTER HOTSPOT_PUSH_RBP HOTSPOT_MOV_RSP_TO_RBP
#define HOTSPOT_RET "\xc3"
#define HOTSPOT_LEAVE "\xc9"

/* If `code` adds to rsp, returns how much, and otherwise 0. Likewise for subtracting. */
#define HOTSPOT_RSP_CHANGE(code, operand)                                      \
    (HOTSPOT_BEGINS(code, "\x48\x83" operand)   ? (__u64)(__u8)((code) >> 24)  \
     : HOTSPOT_BEGINS(code, "\x48\x81" operand) ? (__u64)(__u32)((code) >> 24) \
                                                : 0)

WALKER_FUNCTION __u64 hotspot_x86_added_to_rsp(__u64 code)
{
    return HOTSPOT_RSP_CHANGE(code, "\xc4");
}

WALKER_FUNCTION __u64 hotspot_x86_taken_from_rsp(__u64 code)
{
    return HOTSPOT_RSP_CHANGE(code, "\xec");
}

/* Whether a compiled method has removed its frame, and is about to return or to rethrow. */
WALKER_FUNCTION bool hotspot_x86_is_leaving(const struct walker *walker)
{
    __u64 code = hotspot_code(walker, 0);
    if (HOTSPOT_BEGINS(code, HOTSPOT_RET))
        return true;

    /* The poll for a safepoint: cmp OFFSET(%r15), %rsp; then a conditional jump, and ret. */
    if (HOTSPOT_BEGINS(code, "\x49\x3b\xa7") || HOTSPOT_BEGINS(code, "\x49\x3b\x67"))
        return true;
    if ((code & 0xf0ff) == 0x800f)
        return HOTSPOT_CODE_IS(walker, 6, HOTSPOT_RET);

    /* JDK 11's poll: mov OFFSET(%r15), %r10; test %eax, (%r10); ret. */
    if (HOTSPOT_BEGINS(code, "\x4d\x8b\x97"))
        return HOTSPOT_CODE_IS(walker, 7, "\x41\x85\x02" HOTSPOT_RET);
    if (HOTSPOT_BEGINS(code, "\x41\x85\x02" HOTSPOT_RET))
        return true;

    /* The wrapper of a native method looks for an exception: cmpq $0, 8(%r15); jne; ret. That of
     * JDK 25 polls first: testb $1, OFFSET(%r15); je. */
    if (HOTSPOT_BEGINS(code, "\x49\x81\x7f\x08"))
        return HOTSPOT_CODE_IS(walker, 14, HOTSPOT_RET);
    if (HOTSPOT_BEGINS(code, "\x49\x83\x7f\x08"))
        return HOTSPOT_CODE_IS(walker, 11, HOTSPOT_RET);
    if (HOTSPOT_CODE_IS(walker, -1, HOTSPOT_LEAVE "\x41\xf6\x47") ||
        HOTSPOT_CODE_IS(walker, -6, HOTSPOT_LEAVE "\x41\xf6\x47"))
        return true;

    /* A jump to the stub that passes an exception on to the caller. */
    __u64 locals = hotspot_walk_of(walker)->frame_size - 16;
    return HOTSPOT_CODE_IS(walker, -1, HOTSPOT_POP_RBP "\xe9") &&
           (hotspot_x86_added_to_rsp(hotspot_code(walker, -5)) == locals ||
            hotspot_x86_added_to_rsp(hotspot_code(walker, -8)) == locals);
}

/* Whether this is in the barrier that ends a prologue: nop; cmpl $VALUE, OFFSET(%r15); a
 * conditional jump; and perhaps a call. */
WALKER_FUNCTION bool hotspot_x86_is_in_entry_barrier(const struct walker *walker)
{
#define COMPARES_AT(distance) HOTSPOT_CODE_IS(walker, distance, "\x41\x81\x7f")
    return COMPARES_AT(4) || COMPARES_AT(3) || COMPARES_AT(2) || COMPARES_AT(1) || COMPARES_AT(0) ||
           COMPARES_AT(-8) || COMPARES_AT(-10);
#undef COMPARES_AT
}

/* Returns the length of the instruction in `code` if it only restores a register, from another or
 * from the stack, and otherwise 0. */
WALKER_FUNCTION __u64 hotspot_x86_restore_length(__u64 code)
{
    if ((code & 0xc0fffa) == 0xc08b48 || HOTSPOT_BEGINS(code, "\xc5\xf8\x77"))
        return 3; /* mov REGISTER, REGISTER; or vzeroupper */

    /* A mov or a vector instruction has a prefix, an opcode, and an operand relative to rsp. */
    __u64 prefix = (code & 0xfffb) == 0x8b48 ? 1
                   : (__u8)code == 0xc5      ? 2
                   : (__u8)code == 0xc4      ? 3
                   : (__u8)code == 0x62      ? 4
                                             : 0;
    __u64 operand = code >> 8 * (prefix + 1);
    if (prefix == 0 || (operand & 0xff07) != 0x2404)
        return 0;
    __u64 mode = operand >> 6 & 3;
    return prefix + 3 + mode * mode;
}

/* Around a call of a stub or of the collector, compiled code may put things below its frame. Adds
 * their size to the plan's stack pointer, by following the instructions that take them off. */
WALKER_FUNCTION void hotspot_x86_skip_pushes(struct walker *walker)
{
    enum { INSTRUCTIONS_MAX = 20, LONGEST = 12 };
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    walk->cursor = HOTSPOT_CODE_BEFORE;
    for (int i = 0; i < INSTRUCTIONS_MAX && walk->cursor < HOTSPOT_CODE_SIZE - LONGEST; i++) {
        __u64 code = hotspot_load(walker, walk->cursor);
        __u64 added = hotspot_x86_added_to_rsp(code), length;
        if (added != 0) {
            length = HOTSPOT_BEGINS(code, "\x48\x83") ? 4 : 7;
            if (HOTSPOT_BEGINS(code >> 8 * length, HOTSPOT_POP_RBP))
                return; /* that is the epilogue */
        } else if ((code & 0xf8) == 0x58 && !HOTSPOT_BEGINS(code, HOTSPOT_POP_RBP)) {
            added = 8;
            length = 1;
        } else if ((code & 0xf8ff) == 0x5841) { /* pop of r8 to r15 */
            added = 8;
            length = 2;
        } else {
            length = hotspot_x86_restore_length(code);
        }
        if (length == 0)
            return;
        walk->caller_sp += added;
        walk->cursor += length;
    }
}

/* Whether a method has called one of the stubs at its own end, by which it calls interpreted
 * methods: mov $METHOD, %rbx; jmp. */
WALKER_FUNCTION bool hotspot_x86_is_in_own_stub(struct walker *walker)
{
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    bool is_like_stub =
        (HOTSPOT_CODE_IS(walker, 0, "\x48\xbb") && HOTSPOT_CODE_IS(walker, 10, "\xe9")) ||
        (HOTSPOT_CODE_IS(walker, -10, "\x48\xbb") && HOTSPOT_CODE_IS(walker, 0, "\xe9"));
    return is_like_stub && walker_read_stack(walker, walker->at->sp, &walk->word) &&
           walk->word - walk->blob < walk->blob_size;
}

/* Plans for compiled code that was stopped in its prologue or epilogue. Returns false if its frame
 * is complete. A prologue is either push %rbp, then sub; or sub, then mov %rbp, OFFSET(%rsp). One
 * for on-stack replacement may be anywhere in the method. */
WALKER_FUNCTION bool hotspot_x86_plan_edge(struct walker *walker)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    __u64 code = hotspot_code(walker, 0);
    __u64 taken = hotspot_x86_taken_from_rsp(code);

    bool has_pushed_rbp = HOTSPOT_CODE_IS(walker, -1, HOTSPOT_ENTER) ||
                          (taken != 0 && taken == walk->frame_size - 16 &&
                           (HOTSPOT_CODE_IS(walker, -1, HOTSPOT_PUSH_RBP) ||
                            HOTSPOT_CODE_IS(walker, -4, HOTSPOT_ENTER)));
    if (has_pushed_rbp || HOTSPOT_BEGINS(code, HOTSPOT_POP_RBP)) {
        hotspot_plan_frame(walker, at->sp + 16);
        return true;
    }

    /* mov %eax, -OFFSET(%rsp) probes the stack. */
    bool is_probing = (code & 0xff000000ffffff) == 0xff000000248489;
    if (is_probing || HOTSPOT_BEGINS(code, HOTSPOT_PUSH_RBP "\x48") ||
        hotspot_x86_is_leaving(walker)) {
        hotspot_plan_no_frame(walker);
        return true;
    }
    if (at->pc >= walk->frame_complete || hotspot_x86_is_in_entry_barrier(walker))
        return false;

    if ((code & 0xff3fffff) == 0x242c8948) { /* mov %rbp, OFFSET(%rsp) */
        hotspot_plan_frame(walker, at->sp + walk->frame_size);
        walk->fp_slot = 0;
        return true;
    }

    /* With -XX:+PreserveFramePointer, that is followed by mov %rsp, %rbp; add $OFFSET, %rbp. */
    if (HOTSPOT_BEGINS(code, HOTSPOT_MOV_RSP_TO_RBP) ||
        HOTSPOT_CODE_IS(walker, -3, HOTSPOT_MOV_RSP_TO_RBP))
        return false;
    hotspot_plan_no_frame(walker);
    return true;
}

/* Plans for the interpreter if it has removed a frame and not yet returned. It does leave; pops the
 * return address; moves the caller's stack pointer to rsp; and jumps. */
WALKER_FUNCTION bool hotspot_x86_plan_interpreter_exit(struct walker *walker,
                                                       const struct hotspot_layout *layout)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    hotspot_plan_no_frame(walker);

    /* A native method uses rdi and r11. */
    if (HOTSPOT_CODE_IS(walker, 0, "\x5f\x49\x8b\xe3"))
        return walker_register(walker, HOTSPOT_R11, &walk->caller_sp);
    if (HOTSPOT_CODE_IS(walker, -1, "\x5f\x49\x8b\xe3") ||
        HOTSPOT_CODE_IS(walker, -4, "\x5f\x49\x8b\xe3")) {
        walk->pc_slot = 0;
        return walker_register(walker, HOTSPOT_R11, &walk->caller_sp) &&
               walker_register(walker, HOTSPOT_RDI, &walk->caller_pc);
    }

    /* Others use r13, which otherwise points to bytecode, and rbx. JDK 25 clears a flag of the
     * thread's before the pop. */
    if (!walker_register(walker, HOTSPOT_RBX, &walk->caller_sp) ||
        walk->caller_sp - at->sp > HOTSPOT_FRAME_MAX)
        return false;
    if (HOTSPOT_CODE_IS(walker, 0, "\x41\x5d\x48\x8b\xe3") ||
        HOTSPOT_CODE_IS(walker, -1, HOTSPOT_LEAVE "\x41\xc6\x87"))
        return true;
    walk->pc_slot = 0;
    return walker_register(walker, HOTSPOT_R13, &walk->caller_pc) &&
           hotspot_is_generated(layout, walk->caller_pc);
}

/* Plans for an adapter between the conventions of the interpreter and of compiled code. It holds
 * the return address in rax while it makes room for the arguments. The stack pointer that it plans
 * is right if the caller is compiled, and no other caller needs one. */
WALKER_FUNCTION bool hotspot_x86_plan_adapter(struct walker *walker)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    __u64 code = hotspot_code(walker, 0);
    hotspot_plan_no_frame(walker);

    if (HOTSPOT_CODE_IS(walker, -1, "\x58\x4c\x8b\xec")) { /* pop %rax; mov %rsp, %r13 */
        walk->pc_slot = 0;
        walk->caller_sp = at->sp;
        return walker_register(walker, HOTSPOT_RAX, &walk->caller_pc);
    }

    /* sub from rsp; and $-16, %rsp; pop %rbx; push %rax; mov %rax, (%rsp) */
    bool is_making_room = hotspot_x86_taken_from_rsp(code) != 0 ||
                          HOTSPOT_BEGINS(code, "\x48\x83\xe4") || HOTSPOT_BEGINS(code, "\x5b") ||
                          HOTSPOT_BEGINS(code, "\x50") || HOTSPOT_BEGINS(code, "\x48\x89\x04\x24");
    if (is_making_room) {
        walk->pc_slot = 0;
        if (!walker_register(walker, HOTSPOT_RAX, &walk->caller_pc))
            return false;
    }

    /* It then copies the arguments, by instructions that are relative to rsp, and jumps by rcx.
     * Before all that, it loads the address above the return address by lea 8(%rsp), %r13. */
    bool is_copying = !HOTSPOT_BEGINS(code, "\x4c\x8d") &&
                      ((code >> 8 & 0xff07) == 0x2404 || (code >> 16 & 0xff07) == 0x2404 ||
                       (code >> 24 & 0xff07) == 0x2404);
    bool is_jumping = HOTSPOT_BEGINS(code, "\xff\xe1") || HOTSPOT_CODE_IS(walker, 4, "\xff\xe1");
    if ((is_making_room || is_copying || is_jumping) &&
        walk->sender_sp - at->sp < HOTSPOT_FRAME_MAX)
        walk->caller_sp = walk->sender_sp;
    return true;
}

/* Plans for any other stub. Most begin with push %rbp; mov %rsp, %rbp, and the rest push a few
 * words at most. In those, rbp may be that of any older frame, so a frame is taken to be the stub's
 * own only if it has the stub's size, if its call leads to this blob, or if no return address lies
 * below it. */
WALKER_FUNCTION bool hotspot_x86_plan_stub(struct walker *walker,
                                           const struct hotspot_layout *layout,
                                           struct runtime_note *note)
{
    enum { UNCALLED_SIZE = 24, STUB_FRAME_MAX = 8192 };

    /* The stubs for SHA-2 put rbp to another use. That for SHA-256 has over 600 bytes of data,
     * which are not searched. */
    enum { NEAR_SIZE = 224, FAR_OFFSET = 648, SEARCHED_WORDS = NEAR_SIZE / 8 + 10 };
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);

    bool is_at_edge = at->is_exact && (HOTSPOT_CODE_IS(walker, 0, HOTSPOT_RET) ||
                                       HOTSPOT_CODE_IS(walker, 0, HOTSPOT_ENTER));
    bool has_pushed_rbp = at->is_exact && HOTSPOT_CODE_IS(walker, -1, HOTSPOT_ENTER);
    if (is_at_edge || has_pushed_rbp) {
        hotspot_plan_no_frame(walker);
        if (has_pushed_rbp)
            hotspot_plan_frame(walker, at->sp + 16);
        walk->may_leave_cache = true;
        return true;
    }

    bool has_frame =
        at->fp - at->sp < STUB_FRAME_MAX && walker_read_stack(walker, at->fp + 8, &walk->word);

    /* The stub for the barrier in a method's prologue first pushes -1. */
    if (has_frame && walk->word == (__u64)-1) {
        hotspot_plan_frame(walker, at->fp + 24);
        walk->fp_slot = at->fp;
        return true;
    }
    if (has_frame && at->fp + 16 == at->sp + walk->frame_size) {
        hotspot_plan_frame(walker, at->fp + 16);
        return true;
    }
    if (has_frame && hotspot_follows_call(walker, layout, walk->word) &&
        walk->call_target - walk->blob < walk->blob_size) {
        note->detail = walk->call_target;
        hotspot_plan_frame(walker, at->fp + 16);
        return true;
    }

    walk->cursor = at->sp;
    for (int i = 0; i < SEARCHED_WORDS; i++) {
        if (walk->cursor == at->fp && walk->cursor - at->sp < NEAR_SIZE) {
            hotspot_plan_frame(walker, at->fp + 16);
            walk->may_leave_cache = true;
            return true;
        }
        if (walk->cursor - at->sp == NEAR_SIZE)
            walk->cursor = at->sp + FAR_OFFSET;
        if (!walker_read_stack(walker, walk->cursor, &walk->caller_pc))
            return false;
        walk->cursor += 8;
        if (hotspot_is_generated(layout, walk->caller_pc))
            break;
    }
    walk->caller_sp = walk->cursor;
    if (!hotspot_follows_call(walker, layout, walk->caller_pc))
        return false;

    /* The stubs that pass exceptions on are reached by jumps. */
    __u64 depth = walk->caller_sp - at->sp;
    if (walk->call_target - walk->blob >= walk->blob_size)
        return depth <= (walk->frame_size == 0 ? UNCALLED_SIZE : 8);

    note->detail = walk->call_target;
    if (!walker_read_stable(walker, walk->call_target, &walk->word, sizeof walk->word))
        return false;
    if (depth > 8 && HOTSPOT_BEGINS(walk->word, HOTSPOT_ENTER))
        hotspot_plan_frame(walker, walk->caller_sp);
    return true;
}

/* arm64 */

#define HOTSPOT_ARM64_PUSH_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */
#define HOTSPOT_ARM64_POP_RECORD 0xa8c17bfdU  /* ldp x29, x30, [sp], #16 */
#define HOTSPOT_ARM64_RET 0xd65f03c0U

/* Returns the instruction at `index` from the frame's address. */
WALKER_FUNCTION __u32 hotspot_arm64_code(const struct walker *walker, __s64 index)
{
    return (__u32)hotspot_code(walker, 4 * index);
}

/* stp x29, x30, [sp, #OFFSET] */
WALKER_FUNCTION bool hotspot_arm64_stores_record(__u32 code)
{
    return (code & 0xffc07fff) == 0xa9007bfd;
}

/* add or sub, of a constant or a register, from sp to sp */
WALKER_FUNCTION bool hotspot_arm64_moves_sp(__u32 code)
{
    return (code & 0xbf8003ff) == 0x910003ff || (code & 0xbfe003ff) == 0x8b2003ff;
}

/* Like hotspot_x86_plan_edge(). A prologue lowers sp and stores the record of x29 and x30; or for a
 * large frame pushes the record, and then lowers sp. An epilogue does the reverse. */
WALKER_FUNCTION bool hotspot_arm64_plan_edge(struct walker *walker)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    __u32 code = hotspot_arm64_code(walker, 0);

    if (code == HOTSPOT_ARM64_POP_RECORD) {
        hotspot_plan_frame(walker, at->sp + 16);
        return true;
    }
    if (hotspot_arm64_stores_record(code)) {
        hotspot_plan_no_frame(walker);
        walk->caller_sp += walk->frame_size;
        return true;
    }

    /* Only the poll for a safepoint or an exception lies between the epilogue and the return. */
    for (int i = 0; i < 4; i++) {
        code = hotspot_arm64_code(walker, i);
        if (code == HOTSPOT_ARM64_POP_RECORD || hotspot_arm64_moves_sp(code))
            break;
        if (code == HOTSPOT_ARM64_RET) {
            hotspot_plan_no_frame(walker);
            return true;
        }
    }
    if (at->pc >= walk->frame_complete)
        return false;

    for (int i = 1; i <= HOTSPOT_CODE_BEFORE / 4 && at->pc - 4 * (__u64)i >= walk->code; i++) {
        code = hotspot_arm64_code(walker, -i);
        if (hotspot_arm64_stores_record(code) || hotspot_arm64_moves_sp(code))
            return false;
        if (code == HOTSPOT_ARM64_PUSH_RECORD) {
            hotspot_plan_frame(walker, at->sp + 16);
            return true;
        }
    }
    hotspot_plan_no_frame(walker);
    return true;
}

/* The interpreter leaves by mov sp, x29; popping the record; setting sp from x20; and ret. */
WALKER_FUNCTION bool hotspot_arm64_plan_interpreter_exit(struct walker *walker)
{
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    hotspot_plan_no_frame(walker);
    if (hotspot_arm64_code(walker, 0) == HOTSPOT_ARM64_RET)
        return true;
    if (hotspot_arm64_code(walker, 0) == HOTSPOT_ARM64_POP_RECORD &&
        walker->at->sp == walker->at->fp)
        hotspot_plan_frame(walker, walker->at->sp + 16);
    else if (hotspot_arm64_code(walker, -1) != HOTSPOT_ARM64_POP_RECORD ||
             hotspot_arm64_code(walker, -2) != 0x910003bf) /* mov sp, x29 */
        return false;

    if (!walker_register(walker, HOTSPOT_X20, &walk->caller_sp))
        return false;
    walk->caller_sp &= ~(__u64)15;
    return true;
}

/* On the way into the interpreter, an adapter copies sp to a register, and then lowers it. */
WALKER_FUNCTION void hotspot_arm64_plan_adapter(struct walker *walker,
                                                const struct hotspot_layout *layout)
{
    __u32 copies_sp = 0x910003e0 | (layout->is_sender_sp_in_x19 ? HOTSPOT_X19 : HOTSPOT_X13);
    hotspot_plan_no_frame(walker);
    for (int i = 1; i <= HOTSPOT_CODE_BEFORE / 4; i++) {
        __u32 code = hotspot_arm64_code(walker, -i);
        if ((code & 0xfffffc1f) == 0xd61f0000) /* br */
            break;
        if (code == copies_sp)
            hotspot_walk_of(walker)->caller_sp = hotspot_walk_of(walker)->sender_sp;
    }
}

/* A stub has a record of its own if it has made a call, or if the record holds the link register.
 */
WALKER_FUNCTION bool hotspot_arm64_plan_stub(struct walker *walker,
                                             const struct hotspot_layout *layout,
                                             struct runtime_note *note)
{
    enum { STUB_FRAME_MAX = 8192 };
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    walk->may_leave_cache = true;
    if (at->is_exact && hotspot_arm64_code(walker, -1) == HOTSPOT_ARM64_PUSH_RECORD) {
        hotspot_plan_frame(walker, at->sp + 16);
        return true;
    }

    bool has_record =
        at->fp - at->sp < STUB_FRAME_MAX && walker_read_stack(walker, at->fp + 8, &walk->word);
    __u64 link = walker_strip_signature(walker, at->link);
    __u64 saved_link = walker_strip_signature(walker, walk->word);
    if (at->is_exact && link - walk->blob >= walk->blob_size &&
        !(has_record && saved_link == link)) {
        hotspot_plan_no_frame(walker);
        return true;
    }

    /* The interpreter's entries do not follow calls, so a record that leads to one is a method's.
     */
    if (!has_record || (hotspot_is_generated(layout, saved_link) &&
                        !hotspot_follows_call(walker, layout, saved_link)))
        return false;
    note->detail = walk->call_target;
    hotspot_plan_frame(walker, at->fp + 16);
    return true;
}

/* The kinds of frame */

/* Plans for the interpreter if it is entering a method, and has not yet linked the new frame. */
WALKER_FUNCTION bool hotspot_plan_interpreter_entry(struct walker *walker,
                                                    const struct hotspot_layout *layout)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    __u64 offset = at->pc - layout->interpreter_start;
    for (int i = 0; i < HOTSPOT_METHOD_ENTRIES; i++) {
        const struct hotspot_method_entry *entry = &layout->entries[i];
        if (offset < entry->start || offset > entry->last)
            continue;

        hotspot_plan_no_frame(walker);
        if (WALKER_IS_ARM64 ? offset == entry->last : offset > entry->push_return + 1) {
            hotspot_plan_frame(walker, (WALKER_IS_ARM64 ? at->fp : at->sp) + 16);
        } else if (!WALKER_IS_ARM64 && offset > entry->pop_return && offset <= entry->push_return) {
            walk->pc_slot = 0;
            walker_register(walker, HOTSPOT_RAX, &walk->caller_pc);
        }
        walk->caller_sp = walk->sender_sp;
        return true;
    }
    return false;
}

WALKER_FUNCTION bool hotspot_is_intrinsic_entry(const struct hotspot_layout *layout, __u64 address)
{
    __u64 offset = address - layout->interpreter_start;
    for (int i = 0; i < HOTSPOT_METHOD_ENTRIES; i++) {
        if (offset >= layout->entries[i].start && offset < layout->entries[i].end)
            return false;
    }
    return offset >= layout->all_entries_start && offset < layout->all_entries_end;
}

/* Plans for the entry of an intrinsic, after hotspot_read_code(). It keeps the caller's stack
 * pointer in its register, even while it calls a stub. */
WALKER_FUNCTION bool hotspot_plan_intrinsic_entry(struct walker *walker)
{
    enum { ARGUMENTS_SIZE_MAX = 96 };
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    hotspot_plan_no_frame(walker);
    if (!WALKER_IS_ARM64)
        walk->pc_slot += hotspot_x86_added_to_rsp(hotspot_code(walker, 0));
    walk->caller_sp = walk->sender_sp;
    return walk->sender_sp - at->sp <= ARGUMENTS_SIZE_MAX;
}

/* Whether the frame pointer is that of the interpreted frame that is running, or that has just
 * called an intrinsic. While a frame calls a method, it keeps its stack pointer in a slot, which is
 * otherwise 0. If that is far above the true one, then the interpreter is running with no frame of
 * its own for compiled code, which has left the frame pointer alone. */
WALKER_FUNCTION bool hotspot_is_innermost_frame(struct walker *walker, bool is_in_intrinsic)
{
    enum { POPPED_MAX = 16, PUSHED_MAX = 40 };
    const struct walk_state *at = walker->at;
    __u64 *last_sp = &hotspot_walk_of(walker)->word;
    if (at->fp - at->sp > HOTSPOT_FRAME_MAX)
        return false;

    /* On arm64 the slot has the top of the operand stack, which is apart from sp. */
    if (WALKER_IS_ARM64)
        return !is_in_intrinsic || !at->is_exact;

    if (!walker_read_stack(walker, at->fp - HOTSPOT_LAST_SP_SLOT, last_sp))
        return false;
    if ((__s64)*last_sp < 0)
        *last_sp = at->fp + 8 * *last_sp; /* JDK 25 keeps a count of words */
    if (*last_sp == 0)
        return !is_in_intrinsic;
    return *last_sp + POPPED_MAX - at->sp <= POPPED_MAX + PUSHED_MAX;
}

/* Notes the method that is being entered, which is in a register until its frame is complete. */
WALKER_FUNCTION void hotspot_note_entered(struct walker *walker, struct runtime_note *note)
{
    if (walker_register(walker, HOTSPOT_METHOD_REGISTER, &note->object))
        note->kind = HOTSPOT_NOTE_INTERPRETED;
}

WALKER_FUNCTION enum walker_step hotspot_plan_interpreted(struct walker *walker,
                                                          const struct hotspot_layout *layout,
                                                          struct runtime_note *note,
                                                          bool is_in_call)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    note->kind = HOTSPOT_NOTE_INTERPRETER;

    if (!is_in_call && !hotspot_read_code(walker))
        return WALKER_UNSURE;
    if (at->is_exact && hotspot_plan_interpreter_entry(walker, layout)) {
        hotspot_note_entered(walker, note);
        return at->frame == 0 ? WALKER_STEPPED : WALKER_LOST;
    }
    if (at->is_exact && (WALKER_IS_ARM64 ? hotspot_arm64_plan_interpreter_exit(walker)
                                         : hotspot_x86_plan_interpreter_exit(walker, layout)))
        return WALKER_STEPPED;

    bool is_in_intrinsic = !is_in_call && hotspot_is_intrinsic_entry(layout, at->pc);
    bool is_pushing_slots = !is_in_intrinsic && at->fp - at->sp < HOTSPOT_BYTECODE_SLOT;
    if (!is_in_call && !is_pushing_slots && !hotspot_is_innermost_frame(walker, is_in_intrinsic))
        return is_in_intrinsic && hotspot_plan_intrinsic_entry(walker) ? WALKER_STEPPED
                                                                       : WALKER_LOST;

    hotspot_plan_frame(walker, at->fp + 16);
    if (at->fp - at->sp > HOTSPOT_FRAME_MAX ||
        !walker_read_stack(walker, at->fp - HOTSPOT_SENDER_SP_SLOT, &walk->caller_sp) ||
        walk->caller_sp + HOTSPOT_FRAME_MAX - at->fp > 2 * (__u64)HOTSPOT_FRAME_MAX)
        return WALKER_LOST;
    if (is_pushing_slots) {
        hotspot_note_entered(walker, note);
        return WALKER_STEPPED;
    }

    if (!walker_read_stack(walker, at->fp - HOTSPOT_METHOD_SLOT, &note->object) ||
        !walker_read_stack(walker, at->fp - HOTSPOT_BYTECODE_SLOT, &note->detail))
        return WALKER_LOST;
    note->kind = HOTSPOT_NOTE_INTERPRETED;

    /* The bytecode pointer is saved only for calls. */
    if (walker_register(walker, HOTSPOT_BYTECODE_REGISTER, &walk->word) &&
        walk->word - note->detail + HOTSPOT_BYTECODE_MAX < 2 * (__u64)HOTSPOT_BYTECODE_MAX)
        note->position = (__u32)(walk->word - note->detail);
    return WALKER_STEPPED;
}

/* When a method is deoptimised, each of its frames is made to return to a handler, and keeps its
 * true address in a slot. The method's header is in the buffer. */
WALKER_FUNCTION void hotspot_note_original_pc(struct walker *walker,
                                              const struct hotspot_layout *layout,
                                              struct runtime_note *note)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    if ((at->pc == hotspot_get_place(walker, &layout->deopt_handler) ||
         at->pc == hotspot_get_place(walker, &layout->deopt_mh_handler)) &&
        walker_read_stack(walker, at->sp + hotspot_get(walker, &layout->original_pc),
                          &walk->word) &&
        walk->word - walk->blob < walk->blob_size)
        note->position = (__u32)(walk->word - walk->blob);
}

/* Plans for code from a compiler that is not in a Java call, after hotspot_read_code(). */
WALKER_FUNCTION void hotspot_plan_compiled(struct walker *walker)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);

    /* The intrinsics of method handles only jump. */
    if (walk->frame_size == 0) {
        hotspot_plan_no_frame(walker);
        return;
    }
    if (at->is_exact &&
        (WALKER_IS_ARM64 ? hotspot_arm64_plan_edge(walker) : hotspot_x86_plan_edge(walker)))
        return;

    walk->caller_sp = at->sp;
    if (!WALKER_IS_ARM64 && at->is_exact && hotspot_x86_is_in_own_stub(walker))
        walk->caller_sp += 8;
    else if (!WALKER_IS_ARM64)
        hotspot_x86_skip_pushes(walker);
    hotspot_plan_frame(walker, walk->caller_sp + walk->frame_size);
}

WALKER_FUNCTION enum walker_step hotspot_plan_blob(struct walker *walker,
                                                   const struct hotspot_layout *layout,
                                                   struct runtime_note *note, bool is_in_call)
{
    const struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    if (!hotspot_find_blob(walker, layout, at->pc))
        return WALKER_UNSURE;
    hotspot_note_blob(walker, layout, at->pc, note);

    bool is_method = note->kind == HOTSPOT_NOTE_COMPILED;
    if (is_method)
        hotspot_note_original_pc(walker, layout, note);
    if (walk->frame_size != 0 && (is_method ? is_in_call : !at->is_exact)) {
        hotspot_plan_frame(walker, at->sp + walk->frame_size);
        return WALKER_STEPPED;
    }

    if (!hotspot_read_code(walker))
        return WALKER_UNSURE;

    /* C2 compiles some stubs as it does methods. Only those have no frame pointer and say where
     * their frame is complete, within a few instructions. */
    enum { STUB_PROLOGUE_MAX = 24 };
    if (is_method ||
        (walk->frame_size != 0 && walk->frame_complete - walk->code < STUB_PROLOGUE_MAX)) {
        hotspot_plan_compiled(walker);
        return WALKER_STEPPED;
    }

    if (!walker_read_stable(walker, note->object, &walk->word, sizeof walk->word))
        return WALKER_UNSURE;
    __u64 name = walk->word;
    if (is_in_call) {
        if (HOTSPOT_BEGINS(name, "StubRout")) {
            note->kind = HOTSPOT_NOTE_RETURN_BARRIER;
            return WALKER_FROZEN;
        }

        /* It is a stub by which foreign code calls Java. */
        hotspot_plan_frame(walker, at->fp + 16);
        walk->may_leave_cache = true;
        return WALKER_STEPPED;
    }

    /* The VM itself calls the stub that flushes the instruction cache. */
    if (HOTSPOT_BEGINS(name, "flush_ic")) {
        hotspot_plan_no_frame(walker);
        walk->may_leave_cache = true;
        return WALKER_STEPPED;
    }

    bool is_planned = true;
    if (HOTSPOT_BEGINS(name, "vtable c") || HOTSPOT_BEGINS(name, "InlineCa")) {
        hotspot_plan_no_frame(walker);
    } else if (HOTSPOT_BEGINS(name, "I2C/C2I ") || HOTSPOT_BEGINS(name, "MethodHa")) {
        if (!at->is_exact)
            return WALKER_LOST;
        if (WALKER_IS_ARM64)
            hotspot_arm64_plan_adapter(walker, layout);
        else
            is_planned = hotspot_x86_plan_adapter(walker);
    } else {
        is_planned = WALKER_IS_ARM64 ? hotspot_arm64_plan_stub(walker, layout, note)
                                     : hotspot_x86_plan_stub(walker, layout, note);
        return is_planned ? WALKER_STEPPED : WALKER_UNSURE;
    }
    walk->java_caller = at->frame + 1;
    return is_planned ? WALKER_STEPPED : WALKER_UNSURE;
}

WALKER_FUNCTION enum walker_step hotspot_step(struct walker *walker,
                                              const struct hotspot_layout *layout)
{
    struct walk_state *at = walker->at;
    struct hotspot_walk *walk = hotspot_walk_of(walker);
    struct runtime_note *note = walker_add_note(walker);
    if (!note)
        return WALKER_LOST;

    if (at->frame == 0 && !hotspot_sender_sp(walker, layout, &walk->sender_sp))
        walk->sender_sp = 0;

    bool is_in_call = !at->is_exact && walk->java_caller == at->frame;
    walk->caller_fp = at->fp;
    walk->pc_slot = 0;
    walk->fp_slot = 0;
    walk->may_leave_cache = false;

    enum walker_step planned = WALKER_STEPPED;
    if (hotspot_is_interpreter(layout, at->pc)) {
        planned = hotspot_plan_interpreted(walker, layout, note, is_in_call);
    } else if (at->pc == layout->call_stub_return) {
        note->kind = HOTSPOT_NOTE_CALL_STUB;
        hotspot_plan_frame(walker, at->fp + 16);
        walk->may_leave_cache = true;
    } else {
        planned = hotspot_plan_blob(walker, layout, note, is_in_call);
    }
    if (planned != WALKER_STEPPED)
        return planned;

    if ((walk->pc_slot != 0 && !walker_read_stack(walker, walk->pc_slot, &walk->caller_pc)) ||
        (walk->fp_slot != 0 && !walker_read_stack(walker, walk->fp_slot, &walk->caller_fp)))
        return WALKER_LOST;
    walk->caller_pc = walker_strip_signature(walker, walk->caller_pc);

    /* These callers are found by their frame pointers, and their stack pointers may be below the
     * callee's: on arm64 they keep room for operands, and a method handle takes an argument off. */
    if (walk->caller_sp < at->sp && (hotspot_is_interpreter(layout, walk->caller_pc) ||
                                     walk->caller_pc == layout->call_stub_return))
        walk->caller_sp = at->sp;

    /* Instructions can show the size of a compiled frame, but not that of an interpreted one. */
    if (walk->caller_sp - at->sp > HOTSPOT_FRAME_MAX ||
        (!walk->may_leave_cache && !hotspot_is_generated(layout, walk->caller_pc))) {
        walk->java_caller = 0;
        return is_in_call || hotspot_is_interpreter(layout, at->pc) ? WALKER_LOST : WALKER_UNSURE;
    }

    if (note->kind != HOTSPOT_NOTE_STUB && note->kind != HOTSPOT_NOTE_CALL_STUB)
        walk->java_caller = at->frame + 1;
    at->pc = walk->caller_pc;
    at->sp = walk->caller_sp;
    at->fp = walk->caller_fp;
    at->link = 0;
    at->is_exact = false;
    return WALKER_STEPPED;
}
