/* Works out the rule for code that has none, from its instructions.
 *
 * It follows the code's branches, and what each instruction does to the stack and frame pointers:
 * from the start of the function to the address, if the start is known; otherwise from the address
 * to a return. That serves for C libraries built without tables, for assembly and for generated
 * code. It gives up at whatever it cannot follow, such as a jump through a table, and if two paths
 * disagree. Its tests hold it to the tables of libraries that do have them. */
#pragma once

#include "unwind/rule.h"

struct code_reader {
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

/* `address` is that of an instruction; with `is_return`, of one after a call. `function_start` is 0
 * if it is unknown. */
bool rule_infer(const struct unwind_arch *arch, struct code_reader code, uint64_t address,
                bool is_return, uint64_t function_start, struct rule *rule);

/* The same, for one architecture. */
bool rule_infer_x86_64(struct code_reader code, uint64_t address, bool is_return,
                       uint64_t function_start, struct rule *rule);
bool rule_infer_arm64(struct code_reader code, uint64_t address, bool is_return,
                      uint64_t function_start, struct rule *rule);

/* Like rule_infer_x86_64(), at `offset` in the whole of `function`, but the rule's base is the
 * stack pointer even if the function keeps a frame pointer. False if the size of its frame varies.
 */
bool rule_infer_x86_64_from_sp(struct cursor function, uint64_t offset, bool is_return,
                               struct rule *rule);

static inline bool arm64_is_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || /* bl */
           (word & 0xfefff000) == 0xd63f0000;   /* blr, with or without authentication */
}
