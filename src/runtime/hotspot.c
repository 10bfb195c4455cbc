/* HotSpot, the Java virtual machine. */
#include "runtime/runtime.h"

#include "jit/agent_directory.h"
#include "unwind/frame_pointer.h"

enum { WORD_SIZE = 8 };

/* On the way into compiled code, a return address is moved down the stack, and leaves a copy.
 * Returns the address just above that copy, or `sp` if there is none. */
static uint64_t skip_moved_return_address(const struct unwind_frame *frame,
                                          struct unwind_memory *memory, uint64_t sp, uint64_t fp)
{
    for (uint64_t at = sp; at < fp; at += WORD_SIZE) {
        uint64_t word;
        if (memory_read(memory, at, WORD_SIZE, &word) && word == frame->runtime_address)
            return at + WORD_SIZE;
    }
    return sp;
}

/* Compiled methods may keep no frame pointer, even those that make calls. If the frame were some
 * caller's, the way back to that caller would lie below it. */
static bool owns_frame(const struct unwind_request *request, const struct unwind_frame *frame,
                       struct unwind_memory *memory, uint64_t sp, uint64_t fp)
{
    return fp - sp <= SEARCHED_FRAME_MAX &&
           !unwind_holds_return_address(request, memory,
                                        skip_moved_return_address(frame, memory, sp, fp), fp);
}

/* The interpreter extends its caller's frame, and keeps the true end of that just below its own
 * frame pointer. */
static uint64_t caller_sp(const struct unwind_arch *arch, struct unwind_memory *memory,
                          uint64_t callee_fp, uint64_t sp)
{
    enum { EXTENSION_MAX = 4096 };
    uint64_t saved;
    bool is_extended = arch == &unwind_arch_x86_64 &&
                       memory_read(memory, callee_fp - WORD_SIZE, WORD_SIZE, &saved) &&
                       saved - sp <= EXTENSION_MAX;
    return is_extended ? saved : sp;
}

const struct runtime runtime_hotspot = {
    .id = RUNTIME_HOTSPOT,
    .language = "Java",
    .files = {"libjvm.so"},
    .frames = &(const struct unwind_runtime){.owns_frame = owns_frame, .caller_sp = caller_sp},
    .advice = "for the names and stacks of Java methods, run java with -XX:+PreserveFramePointer "
              "and -agentpath:" OPSIS_AGENT_DIR
              "/libjvmti_oprofile.so (or -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)",
    .stack_advice = "for the callers of Java methods, add -XX:+PreserveFramePointer if it is not "
                    "there; even then, some of the interpreter's frames cannot be crossed",
};
