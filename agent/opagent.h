/* libopagent: how a JIT compiler tells the profiler about the code that it generates.
 *
 * Build with `pkg-config --cflags --libs opagent`. Each call writes to a file at once, and the
 * profiler finds that file whenever it starts. It is jit-PID.dump, in a new private directory in
 * $JITDUMPDIR; or if that is not set, in the first of /tmp, /var/tmp and the working directory that
 * allows executable files. It stays there after the process ends.
 *
 * Threads may share a handle, and after a fork the child's calls go to a file of its own. Functions
 * that return int return 0, or -1 with errno, which is EINVAL for a NULL handle. */
#ifndef OPAGENT_H
#define OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The code from `vma` up to the next entry's came from this line. */
struct debug_line_info {
    unsigned long vma;
    unsigned int lineno;
    char const *filename;
};

/* Returns a handle, or NULL with errno. */
op_agent_t op_open_agent(void);

/* Frees the handle, which no other thread may be using. The code keeps its names. */
int op_close_agent(op_agent_t handle);

/* Announces `size` bytes of code at `vma`, in place of whatever was there; call it before the code
 * runs. `code` points to a copy of those bytes, or is NULL if they are not to be disassembled. */
int op_write_native_code(op_agent_t handle, char const *symbol_name, uint64_t vma, void const *code,
                         unsigned int size);

/* Gives all the lines of one piece of code that was announced before. `code` is what was passed
 * then. */
int op_write_debug_line_info(op_agent_t handle, void const *code, size_t entry_count,
                             struct debug_line_info const *entries);

/* Says that the code announced at `vma` will not run again. */
int op_unload_native_code(op_agent_t handle, uint64_t vma);

/* The version of this interface, which is 1.0. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
