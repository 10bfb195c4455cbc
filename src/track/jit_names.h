/* The files in which one process names the code that it generates, and the images that stand for
 * them in a session. Reference counted, since a forked child runs code that its parent named. */
#pragma once

#include "track/scribe.h"

typedef struct jit_names jit_names;

/* One piece of generated code. `source` is NULL for none. */
struct jit_piece {
    struct jit_source *source;
    uint32_t load;
};

static inline bool jit_pieces_equal(struct jit_piece a, struct jit_piece b)
{
    return a.source == b.source && a.load == b.load;
}

/* `parent`, which may be NULL, answers for what was there at `fork_ns`. */
jit_names *jit_names_new(jit_names *parent, uint64_t fork_ns);
jit_names *jit_names_ref(jit_names *names);
void jit_names_unref(jit_names *names);

/* Takes over the descriptor in a TASK_JIT_DUMP or TASK_JIT_DIRECTORY. */
void jit_names_add(jit_names *names, const struct task_event *event);

/* Reads what the process has written since. With `is_final`, it will write no more. Returns a
 * number that changes whenever an answer may have. */
uint64_t jit_names_poll(jit_names *names, bool is_final);

bool jit_names_exist(const jit_names *names);

/* Whether one address can have different names at different times. */
bool jit_names_are_timed(const jit_names *names);

/* No answer for an earlier time will change. */
uint64_t jit_names_complete_ns(const jit_names *names);

/* Why a file was passed over, or read only in part; or NULL. */
const char *jit_names_problem(const jit_names *names);

struct jit_piece jit_names_find(const jit_names *names, uint64_t runtime_address, uint64_t time_ns);

uint64_t jit_piece_loaded_ns(struct jit_piece piece);

/* Moves `frame`, which is at a runtime address, into `piece`. Gives the session the name and lines
 * of that, and its bytes if the frame is an instruction that was sampled. */
bool jit_piece_place(struct jit_piece piece, scribe *book, struct code_frame *frame);

/* The code of `piece`, until the next call here; or NULL if the runtime did not give it. */
const struct jit_code *jit_piece_code(struct jit_piece piece);

/* Compiles the rule at an address in `piece`, if the runtime gave call frame information. */
bool jit_piece_rule(struct jit_piece piece, const struct unwind_arch *arch,
                    uint64_t runtime_address, struct rule *rule);
