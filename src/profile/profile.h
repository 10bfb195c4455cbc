/* A profile: the samples of one or more sessions, summed by context and stack, with their names.
 * Every report is computed from this one model. It owns all that it points to. Not thread safe. */
#pragma once

#include "base/prefix_tree.h"
#include "image/layout.h"
#include "image/symtab.h"
#include "session/reader.h"

#define PROFILE_NO_ID UINT32_MAX

struct profile_event {
    uint32_t index;
    struct session_event recorded;
    uint64_t period; /* as recorded, or the mean if it varied */
};

struct profile_image {
    uint32_t index;
    struct session_image recorded;
    GArray *layout;
    symtab *symbols;     /* by file offset */
    const char *problem; /* why it has no names, or NULL */
};

struct profile_process {
    uint32_t index;
    uint32_t pid;
    const struct profile_image *application; /* NULL for a kernel thread */
    const char *command_line;                /* "" if not recorded */
};

struct profile_thread {
    uint32_t index;
    const struct profile_process *process;
    uint32_t tid;
    const char *comm, *cgroup;
};

/* A symbol, a function known only by its extent, or all the rest of an image. */
struct profile_function {
    uint32_t index;
    const struct profile_image *image;
    uint64_t file_offset, elf_address, size; /* 0 for the rest of an image */
    const char *mangled;                     /* "" unless it is a symbol */
    const char *name;                        /* use profile_function_name() */
};

struct profile_frame {
    const struct profile_image *image;
    uint64_t file_offset;
    bool is_return;
    struct profile_function *function;
};

/* All that tells samples apart, other than their stack. */
struct profile_context {
    const struct profile_event *event;
    const struct profile_thread *thread; /* with ids of PROFILE_NO_ID if it was not recorded */
    uint32_t cpu;                        /* or PROFILE_NO_ID */
    enum session_state state;
};

struct profile_amount {
    uint64_t samples, weight;
};

struct profile_tally {
    uint32_t context, stack;
    struct profile_amount amount;
};

enum demangling { DEMANGLE_NORMAL, DEMANGLE_NONE, DEMANGLE_SMART };

struct profile {
    struct session_run run; /* the first recording, with the flags of all */
    unsigned run_count, segment_count;
    uint64_t stored_size;
    struct session_window span;   /* of the samples in the sessions, selected or not */
    struct session_totals totals; /* 0 for recordings that did not finish */
    uint64_t losses[SESSION_LOSS_KINDS];
    uint64_t loaded_samples; /* in the time window, before any other selection */
    GPtrArray *notes;        /* from the recorder */
    GPtrArray *warnings;     /* from reading */

    GPtrArray *events, *images, *processes, *threads, *functions;
    GArray *frames, *contexts, *tallies;
    prefix_tree stacks; /* of indexes into `frames`, under SESSION_STACK_ROOTS roots */

    enum demangling demangling;
    GStringChunk *texts;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
typedef struct profile profile_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_t, profile_free)

/* Returns a copy of `text` that lives as long as the profile. Equal texts get equal pointers. */
const char *profile_keep(struct profile *profile, const char *text);

/* Adds to `warnings`, unless the same is there already. */
void profile_warn(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The name to show: demangled, or IMAGE+0xSTART, or [unknown]. It is untrusted text. */
const char *profile_function_name(struct profile *profile, struct profile_function *function);

/* The application that a tally belongs to. A kernel thread's is the image that it was in. */
const struct profile_image *profile_application(const struct profile *profile,
                                                const struct profile_tally *tally);

/* Returns the enum session_stack_root that `stack` hangs from. */
uint32_t profile_stack_root(const struct profile *profile, uint32_t stack);

/* Returns the total of each event, by its index. Free it with g_free(). */
struct profile_amount *profile_sum_by_event(const struct profile *profile);

static inline const struct profile_context *profile_context(const struct profile *profile,
                                                            const struct profile_tally *tally)
{
    return &g_array_index(profile->contexts, struct profile_context, tally->context);
}

static inline uint32_t profile_stack_parent(const struct profile *profile, uint32_t stack)
{
    return prefix_tree_node(&profile->stacks, stack).parent;
}

/* The innermost frame of a stack that is not a root. */
static inline struct profile_frame *profile_stack_frame(const struct profile *profile,
                                                        uint32_t stack)
{
    uint32_t frame = prefix_tree_node(&profile->stacks, stack).label;
    return &g_array_index(profile->frames, struct profile_frame, frame);
}

/* Declares `at`, and sets it to `stack` and then to each of its callers. */
#define STACK_FOR_EACH(at, profile, stack)                   \
    for (uint32_t at = (stack); (at) >= SESSION_STACK_ROOTS; \
         (at) = profile_stack_parent(profile, at))

static inline void profile_amount_add(struct profile_amount *sum, struct profile_amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

static inline double profile_percent(uint64_t part, uint64_t whole)
{
    return whole != 0 ? (double)part / (double)whole * 100 : 0;
}

static inline bool profile_image_is_kernel(const struct profile_image *image)
{
    return image->recorded.kind == IMAGE_KERNEL || image->recorded.kind == IMAGE_MODULE;
}
