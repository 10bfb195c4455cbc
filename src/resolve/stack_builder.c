#include "resolve/stack_builder.h"

#include "base/array.h"
#include "base/timespan.h"
#include "resolve/generated_rules.h"
#include "resolve/stack_splice.h"
#include "unwind/call_check.h"
#include "unwind/call_record.h"
#include "unwind/ending.h"
#include "unwind/skid.h"

#include <linux/perf_event.h>

/* An address in generated code is taken to hold the same code for a sixteenth of the time that the
 * code has lasted, within these bounds. That is the most that can lose its name to a change which
 * the runtime is slow to tell of. */
enum { SPAN_SHARE = 16, SPAN_MIN_MS = 50, SPAN_MAX_MS = 4000 };

/* A copy of less than this serves only to find the caller of a leaf, for the kernel's chain. */
enum { WHOLE_COPY_MIN = 8 << 10 };

/* A mapping, and what has been found out about it. Most frames are in the same as the one before.
 */
struct region {
    const struct mapping *mapping; /* NULL for none */
    struct mapped_code code;
    unwind_table *table; /* or NULL; valid if `has_table` */
    bool has_table;
};

struct stack_builder {
    const struct unwind_arch *arch;
    code_cache *cache;
    generated_rules *generated;
    language_frames *languages;
    uint64_t presumed, refuted; /* samples that may be precise, and were taken not to be */
    GArray *spliced;            /* of code_frame */

    /* Of the sample at hand: */
    const struct sampled_stack *stack;
    const struct process_state *process;
    const struct unwind_arch *sample_arch; /* or NULL */
    struct region recent;
    size_t count, kernel_count;
    bool has_join; /* the user's frames are from after the event, and `splice` is to be applied */
    struct stack_splice splice;
    struct code_frame frames[SESSION_DEPTH_MAX];
    struct runtime_native natives[SESSION_DEPTH_MAX]; /* for each of those but the kernel's */
    struct unwind_frame walked[SESSION_DEPTH_MAX];
};

/* The addresses of one context in a call chain. `addresses` is NULL if it has no such context. */
struct chain {
    const uint64_t *addresses;
    size_t length;
};

stack_builder *stack_builder_new(const struct unwind_arch *arch, code_cache *cache,
                                 language_frames *languages)
{
    stack_builder *builder = g_new(stack_builder, 1);
    builder->presumed = builder->refuted = 0;
    builder->arch = arch;
    builder->cache = cache;
    builder->languages = languages;
    builder->generated = generated_rules_new(cache);
    builder->spliced = ARRAY_NEW(struct code_frame);
    return builder;
}

void stack_builder_free(stack_builder *builder)
{
    generated_rules_free(builder->generated);
    g_array_unref(builder->spliced);
    g_free(builder);
}

static struct chain chain_in(const struct task_sample *sample, uint64_t context)
{
    struct chain chain = {0};
    for (size_t i = 0; sample->chain != NULL && i < sample->chain_length; i++) {
        bool is_marker = sample->chain[i] >= (uint64_t)PERF_CONTEXT_MAX;
        if (is_marker && chain.addresses != NULL)
            break;
        if (chain.addresses != NULL)
            chain.length++;
        else if (sample->chain[i] == context)
            chain.addresses = &sample->chain[i + 1];
    }
    chain.length = MIN(chain.length, SESSION_DEPTH_MAX / 2 - 1);
    return chain;
}

static struct region *enter_region(stack_builder *builder, const struct mapping *mapping)
{
    struct region *recent = &builder->recent;
    if (mapping != recent->mapping)
        *recent = (struct region){
            .mapping = mapping,
            .code = code_cache_mapped(builder->cache, mapping != NULL ? mapping->file : NULL),
        };
    return recent;
}

static const struct mapping *find_mapping(const stack_builder *builder, uint64_t runtime_address)
{
    const struct mapping *recent = builder->recent.mapping;
    if (recent != NULL && runtime_address >= recent->start && runtime_address < recent->end)
        return recent;
    return address_space_find(builder->process->space, runtime_address);
}

static void push_without_address(stack_builder *builder, enum frame_place place)
{
    builder->natives[builder->count] = (struct runtime_native){0};
    builder->frames[builder->count++] = (struct code_frame){.place = place};
}

static void push_kernel(stack_builder *builder, uint64_t runtime_address, enum frame_kind kind)
{
    builder->frames[builder->count++] =
        (struct code_frame){.offset = runtime_address, .kind = kind, .place = FRAME_IN_KERNEL};
    builder->kernel_count = builder->count;
}

static void describe_generated(stack_builder *builder, struct code_frame *frame)
{
    uint64_t time_ns = builder->stack->time_ns;
    struct jit_occupant occupant = generated_rules_occupant(
        builder->generated, builder->process, code_frame_blamed_offset(frame), time_ns);
    uint64_t age_ns = occupant.piece != 0 ? time_ns - MIN(occupant.loaded_ns, time_ns) : 0;

    frame->place = FRAME_IN_ANONYMOUS;
    frame->piece = occupant.piece;
    if (occupant.is_timed)
        frame->span_ms = (uint16_t)CLAMP(age_ns / NS_PER_MS / SPAN_SHARE, SPAN_MIN_MS, SPAN_MAX_MS);
}

static struct code_frame place_in(stack_builder *builder, const struct mapping *mapping,
                                  uint64_t runtime_address, enum frame_kind kind)
{
    struct mapped_code code = enter_region(builder, mapping)->code;
    struct code_frame frame = {
        .image = code.image,
        .offset = runtime_address - code.base,
        .kind = kind,
        .place = FRAME_IN_IMAGE,
    };
    if (code.image == NULL)
        describe_generated(builder, &frame);
    return frame;
}

/* The frame must have a region. */
static struct code_frame place_walked(stack_builder *builder, const struct unwind_frame *walked)
{
    return place_in(builder, walked->region, walked->runtime_address,
                    walked->is_return ? FRAME_RETURN : FRAME_EXACT);
}

static void push_user(stack_builder *builder, const struct unwind_frame *walked)
{
    const struct mapping *mapping = walked->region;
    uint64_t runtime_address = walked->runtime_address;
    bool is_return = walked->is_return;
    if (mapping == NULL) {
        push_without_address(builder, FRAME_IN_UNKNOWN);
        return;
    }
    struct mapped_code code = enter_region(builder, mapping)->code;
    builder->natives[builder->count] = (struct runtime_native){
        .runtime_address = runtime_address,
        .sp = walked->sp,
        .is_return = is_return,
        .is_owned = language_frames_owns(builder->languages, code, runtime_address - is_return),
        .is_generated = code.image == NULL,
    };
    builder->frames[builder->count++] = place_walked(builder, walked);
}

static void push_walked(stack_builder *builder, size_t count)
{
    for (size_t i = 0; i < count; i++)
        push_user(builder, &builder->walked[i]);
}

static struct unwind_frame sampled_frame(const stack_builder *builder)
{
    uint64_t runtime_address = builder->stack->sample->runtime_address;
    return (struct unwind_frame){.runtime_address = runtime_address,
                                 .region = find_mapping(builder, runtime_address)};
}

static void push_sampled_address(stack_builder *builder)
{
    struct unwind_frame frame = sampled_frame(builder);
    push_user(builder, &frame);
}

static unwind_table *table_of(stack_builder *builder, struct region *region)
{
    if (!region->has_table) {
        const struct code_image *image = region->code.image;
        bool fits = builder->sample_arch == NULL || image->arch == builder->sample_arch;
        region->table = fits ? code_cache_table(builder->cache, image) : NULL;
        region->has_table = true;
    }
    return region->table;
}

/* Once an answer has been missing, no later step can be trusted. So no more code is known, which
 * ends the walk. */
static struct unwind_code locate(void *context, uint64_t runtime_address)
{
    stack_builder *builder = context;
    const struct mapping *mapping = find_mapping(builder, runtime_address);
    if (mapping == NULL || code_cache_is_incomplete(builder->cache))
        return (struct unwind_code){0};

    struct region *region = enter_region(builder, mapping);
    const struct code_image *image = region->code.image;
    const struct runtime *runtime = builder->process->runtime;
    bool is_owned = language_frames_owns(builder->languages, region->code, runtime_address);
    if (image == NULL)
        return (struct unwind_code){
            .region = mapping,
            .is_owned = is_owned,
            .is_generated = true,
            .runtime = runtime != NULL ? runtime->frames : NULL,
        };

    struct unwind_code code = {
        .region = mapping,
        .lacks_file = image->file == NULL,
        .is_owned = is_owned,
        .is_generated = is_owned || (mapping->runtime != NULL &&
                                     mapping->runtime->has_built_in_code && !image->is_stand_in),
    };
    if (image->layout != NULL &&
        layout_to_address(image->layout, runtime_address - region->code.base, &code.elf_address))
        code.table = table_of(builder, region);
    return code;
}

static bool next_table(void *context, uint64_t *runtime_address, unwind_table **table)
{
    stack_builder *builder = context;
    const struct mapping *mapping = address_space_next(builder->process->space, *runtime_address);
    if (mapping == NULL)
        return false;
    struct region *region = enter_region(builder, mapping);
    *table = region->code.image != NULL ? table_of(builder, region) : NULL;
    *runtime_address = mapping->end;
    return true;
}

/* If a file has not answered, reading the process's memory could wait for it too. */
static const struct rule *infer(void *context, uint64_t runtime_address, bool is_return)
{
    stack_builder *builder = context;
    if (code_cache_is_incomplete(builder->cache))
        return NULL;
    struct jit_rule_query query = {
        .arch = builder->sample_arch,
        .runtime_address = runtime_address,
        .time_ns = builder->stack->time_ns,
        .is_return = is_return,
    };
    return generated_rules_find(builder->generated, builder->process, query);
}

static enum unwind_crossing cross(const struct unwind_request *request,
                                  struct unwind_crossed *crossed)
{
    stack_builder *builder = request->context;
    return language_frames_cross(builder->languages, request, crossed);
}

static bool read_thread_start(void *context, const struct unwind_frame *frame, uint64_t cfa,
                              struct unwind_memory *memory)
{
    stack_builder *builder = context;
    return language_frames_read_thread_start(
        builder->languages, enter_region(builder, frame->region)->code, frame->sp, cfa, memory);
}

static enum session_stack_root root_for(enum unwind_end end, const struct task_sample *sample,
                                        bool has_chain)
{
    static const enum session_stack_root roots[] = {
        [UNWIND_WHOLE] = STACK_WHOLE,
        [UNWIND_RED_ZONE] = STACK_CUT_RED_ZONE,
        [UNWIND_OTHER_STACK] = STACK_CUT_OTHER_STACK,
        [UNWIND_NO_REGISTER] = STACK_CUT_BAD_RULE,
        [UNWIND_NO_RULE] = STACK_CUT_NO_RULE,
        [UNWIND_NO_FILE] = STACK_CUT_NO_FILE,
        [UNWIND_BAD_RULE] = STACK_CUT_BAD_RULE,
        [UNWIND_UNKNOWN_CODE] = STACK_CUT_UNKNOWN_CODE,
        [UNWIND_NO_FRAME_POINTER] = STACK_CUT_NO_FRAME_POINTER,
        [UNWIND_FROZEN] = STACK_CUT_FROZEN,
        [UNWIND_TOO_DEEP] = STACK_CUT_TOO_DEEP,
        [UNWIND_SKID] = STACK_CUT_SKID,
        [UNWIND_END_OF_RECORD] = STACK_CUT_CALL_RECORD,
    };
    if (end == UNWIND_NO_REGISTER && sample->state != STATE_RUNNING)
        return STACK_CUT_WAITING;
    if (end != UNWIND_OUT_OF_STACK)
        return roots[end];
    if (sample->state != STATE_RUNNING && sample->stack_size == 0)
        return STACK_CUT_WAITING;
    if (has_chain)
        return STACK_CUT_NO_FRAME_POINTER;
    return sample->stack_size == sample->stack_limit ? STACK_CUT_COPY_FULL : STACK_CUT_NOT_RESIDENT;
}

/* Precise samples. */

/* For the questions that need only the code. An imported file may be of any architecture. */
static struct unwind_request request_for_code(stack_builder *builder)
{
    const struct unwind_arch *arch = builder->sample_arch ?: builder->arch;
    return (struct unwind_request){
        .arch = arch ?: &unwind_arch_x86_64,
        .locate = locate,
        .next_table = next_table,
        .context = builder,
    };
}

static bool has_user_address(const struct task_sample *sample)
{
    return sample->mode == MODE_USER && sample->runtime_address != 0;
}

/* The later frames stay until a runtime's have been merged in, since those are of the same time. */
static void set_join(stack_builder *builder, const struct skid_join *join)
{
    struct unwind_frame event = sampled_frame(builder);
    builder->has_join = true;
    builder->splice =
        (struct stack_splice){.dropped = join->index, .has_leaf = join->frame.is_return};
    if (event.region == NULL)
        return;
    builder->frames[join->index] = place_walked(builder, &join->frame);
    builder->splice.leaf = place_walked(builder, &event);
}

static enum session_stack_root keep_only_event(stack_builder *builder)
{
    struct unwind_request request = request_for_code(builder);
    struct unwind_frame event = sampled_frame(builder);
    language_frames_forget_steps(builder->languages);
    builder->count = 0;
    push_user(builder, &event);
    set_join(builder, &(struct skid_join){.index = 0, .frame = event});
    return root_for(skid_end_without_join(&request, &event), builder->stack->sample, false);
}

/* Generated code has no symbols, but a jitdump tells its functions apart. */
static bool is_in_same_piece(stack_builder *builder, const struct unwind_frame *event)
{
    const struct code_frame *later = &builder->frames[0];
    if (event->region == NULL || later->place != FRAME_IN_ANONYMOUS || later->piece == 0)
        return false;
    struct code_frame frame = place_walked(builder, event);
    return frame.place == FRAME_IN_ANONYMOUS && frame.piece == later->piece;
}

/* If the user's frames turn out to be from after the event, joins the event to them or drops them.
 */
static enum session_stack_root join_event(stack_builder *builder, enum session_stack_root root)
{
    const struct task_sample *sample = builder->stack->sample;
    const struct unwind_frame *frames = builder->walked;
    bool starts_at_event = frames[0].runtime_address == sample->runtime_address;
    if (starts_at_event && (!sample->is_precise || builder->count < 2))
        return root;

    struct unwind_request request = request_for_code(builder);
    enum call_verdict enough = sample->chain_hides_skid ? CALL_SHOWN : CALL_POSSIBLE;
    if (starts_at_event && call_check_return(&request, &frames[1], &frames[0]) >= enough)
        return root;

    struct unwind_frame event = sampled_frame(builder);
    struct skid_join join = {.index = 0, .frame = event};
    if (!is_in_same_piece(builder, &event) &&
        !skid_find_join(&request, &event, frames, starts_at_event ? 1 : 0, builder->count, &join))
        return keep_only_event(builder);
    set_join(builder, &join);
    return root;
}

/* Whether the address in the registers may be older than the rest of them. Only x86 does that. */
static bool may_be_mixed(const struct task_sample *sample, const struct unwind_request *request,
                         struct chain chain)
{
    const struct unwind_arch *arch = request->arch;
    bool is_suspect = sample->is_precise || sample->may_be_precise ||
                      (chain.length > 0 && chain.addresses[0] != sample->runtime_address);
    return is_suspect && has_user_address(sample) && arch->frames == FRAMES_PUSHED &&
           request->registers.values[arch->pc_column] == sample->runtime_address;
}

static void forget_steps(void *context)
{
    stack_builder *builder = context;
    language_frames_forget_steps(builder->languages);
}

/* The code cannot refute a false call through a pointer. So once it has refuted many samples of a
 * source that does not say whether they are precise, all the rest are taken to be. */
static bool has_source_proved_precise(const stack_builder *builder)
{
    enum { REFUTED_MIN = 3, PRESUMED_PER_REFUTED = 100 };
    return builder->refuted >= REFUTED_MIN &&
           builder->refuted * PRESUMED_PER_REFUTED >= builder->presumed;
}

static enum session_stack_root
unwind_mixed(stack_builder *builder, const struct unwind_request *request, struct chain chain)
{
    const struct task_sample *sample = builder->stack->sample;
    bool has_stayed = chain.length > 0 && chain.addresses[0] == sample->runtime_address;
    bool is_presumed =
        chain.length == 0 && !sample->is_precise && !has_source_proved_precise(builder);
    struct skid_copy copy = {
        .request = request,
        .later_address = chain.length > 0 && !has_stayed ? chain.addresses[0] : 0,
        .is_presumed_exact = has_stayed || is_presumed,
        .begin_walk = forget_steps,
    };
    enum unwind_end end;
    struct skid_join join;
    size_t count = skid_walk(&copy, builder->walked, SESSION_DEPTH_MAX, &end, &join);
    builder->presumed += is_presumed;
    builder->refuted += is_presumed && !copy.is_presumed_exact;
    if (count == 0)
        return keep_only_event(builder);

    push_walked(builder, count);
    set_join(builder, &join);
    return root_for(end, sample, chain.length > 0 && !request->is_chain_spare);
}

/* The ways to take the user's part. Each leaves its frames in `walked` too. */

/* The kernel makes no room for a copy past the end of the address space. Without randomized
 * addresses the main stack ends there, so its copy can be small and yet have all of it. */
static bool is_whole_copy(const stack_builder *builder, const struct task_sample *sample)
{
    const uint64_t x86_64_end = 0x7ffffffff000;
    return sample->stack_limit >= WHOLE_COPY_MIN ||
           task_sample_sp(sample, builder->sample_arch) + sample->stack_limit == x86_64_end;
}

static enum session_stack_root unwind(stack_builder *builder, const struct task_sample *sample,
                                      struct chain chain)
{
    struct unwind_request request = {
        .arch = builder->sample_arch,
        .registers = task_sample_registers(sample, builder->sample_arch),
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .chain = chain.length > 0 ? chain.addresses + 1 : NULL, /* the first is no caller */
        .chain_length = chain.length > 0 ? chain.length - 1 : 0,
        .is_chain_spare = is_whole_copy(builder, sample),
        .locate = locate,
        .next_table = next_table,
        .infer = infer,
        .cross = cross,
        .read_thread_start = read_thread_start,
        .context = builder,
    };
    if (may_be_mixed(sample, &request, chain))
        return unwind_mixed(builder, &request, chain);

    enum unwind_end end;
    size_t count = unwind_walk(&request, builder->walked, SESSION_DEPTH_MAX - builder->count, &end);
    push_walked(builder, count);
    return root_for(end, sample, chain.length > 0 && !request.is_chain_spare);
}

/* Without registers or rules, the kernel's chain can only be followed while it is in known code. */
static enum session_stack_root follow_chain(stack_builder *builder, struct chain chain)
{
    for (size_t i = 0; i < chain.length; i++) {
        bool is_return = i > 0;
        struct unwind_code code = locate(builder, chain.addresses[i] - is_return);
        if (code.region == NULL && is_return)
            break;
        builder->walked[i] = (struct unwind_frame){
            .runtime_address = chain.addresses[i], .region = code.region, .is_return = is_return};
        push_user(builder, &builder->walked[i]);

        const struct rule *rule = code.table != NULL
                                      ? unwind_table_lookup(code.table, code.elf_address, is_return)
                                      : NULL;
        if (rule != NULL && rule_is_outermost(rule))
            return STACK_WHOLE;

        /* What follows a function without a frame is some caller's caller. */
        if (rule != NULL && !rule_keeps_frame_pointer(unwind_table_arch(code.table), rule))
            break;
    }
    return STACK_CUT_NO_FRAME_POINTER;
}

static enum session_stack_root
follow_call_record(stack_builder *builder, const struct task_sample *sample, struct chain chain)
{
    struct unwind_request request = request_for_code(builder);
    struct call_record record = {
        .calls = sample->branches.list,
        .count = sample->branches.count,
        .event_address = has_user_address(sample) ? sample->runtime_address : 0,
        .later_address = chain.length > 0 ? chain.addresses[0] : 0,
        .is_precise = sample->is_precise,
    };
    enum unwind_end end;
    size_t count = call_record_walk(&request, record, builder->walked,
                                    SESSION_DEPTH_MAX - builder->count, &end);
    push_walked(builder, count);
    return root_for(end, sample, false);
}

/* Says why the driver could go no further than `frame`. It hands on a stack that it cannot finish,
 * unless that is beyond the reach of the copy. */
static enum session_stack_root explain_giving_up(const struct unwind_request *request,
                                                 const struct task_sample *sample,
                                                 const struct unwind_frame *frame)
{
    struct unwind_code code = unwind_frame_code(request, frame);
    const struct rule *rule = NULL;
    if (code.table != NULL)
        rule = unwind_table_lookup(code.table, code.elf_address, frame->is_return)
                   ?: unwind_table_infer(code.table, code.elf_address, frame->is_return);
    if (rule == NULL && !code.is_generated)
        return root_for(unwind_end_without_rule(&code, frame->is_return), sample, false);
    if (rule != NULL && rule_is_outermost(rule))
        return STACK_WHOLE;
    return rule != NULL && rule->switches_stacks ? STACK_CUT_OTHER_STACK : STACK_CUT_COPY_FULL;
}

/* A walk that the driver did not finish is checked as one of the copy is. */
static enum session_stack_root check_walk(stack_builder *builder, const struct task_sample *sample,
                                          struct unwind_ending *ending)
{
    struct unwind_request request = {.arch = builder->arch, .locate = locate, .context = builder};
    builder->sample_arch = builder->arch;
    *ending = unwind_check_ending(&request, builder->walked, *ending);
    if (ending->end != UNWIND_OUT_OF_STACK)
        return root_for(ending->end, sample, false);
    if (sample->walked.root == STACK_CUT_TOO_DEEP || sample->walked.root == STACK_CUT_FROZEN)
        return sample->walked.root;
    return explain_giving_up(&request, sample, &builder->walked[ending->count - 1]);
}

/* Returns 0 if it is unknown. */
static uint64_t walked_sp(const struct task_walk *walk, size_t index)
{
    if (walk->stack_pointers == NULL)
        return 0;
    return walk->first_sp + (uint32_t)(walk->stack_pointers[index] - (uint32_t)walk->first_sp);
}

/* A runtime's walker crosses its generated code wherever that is, and needs no mapping for it. */
static bool was_remapped(const struct task_walk *walk, size_t index, const struct mapping *mapping)
{
    bool is_owned = (walk->addresses[index] & TASK_WALKED_OWNED) != 0;
    return mapping->since_ns > walk->as_of_ns &&
           !(is_owned && mapped_file_is_anonymous(mapping->file));
}

/* The driver used the mappings that it knew of. Past one that has changed since, its frames are
 * void. */
static enum session_stack_root take_walk(stack_builder *builder, const struct task_sample *sample)
{
    const struct task_walk *walk = &sample->walked;
    struct unwind_ending ending = {.count = 0, .end = UNWIND_OUT_OF_STACK};
    enum session_stack_root root = walk->root;
    for (size_t i = 0; i < walk->count; i++) {
        bool is_return = (walk->addresses[i] & TASK_WALKED_EXACT) == 0;
        uint64_t address = walk->addresses[i] & ~(TASK_WALKED_EXACT | TASK_WALKED_OWNED);
        const struct mapping *mapping = find_mapping(builder, address - is_return);
        if (mapping != NULL || i == 0) {
            builder->walked[ending.count] = (struct unwind_frame){
                .runtime_address = address,
                .sp = walked_sp(walk, i),
                .region = mapping,
                .is_return = is_return,
            };
            push_user(builder, &builder->walked[ending.count++]);
        }
        if (mapping == NULL) {
            root = STACK_CUT_UNKNOWN_CODE;
            ending.end = UNWIND_UNKNOWN_CODE;
            ending.stray_address = address;
            break;
        }
        if (was_remapped(walk, i, mapping))
            return STACK_CUT_REMAPPED;
    }
    if (root == STACK_WHOLE || builder->arch == NULL)
        return root;

    size_t pushed = ending.count;
    root = check_walk(builder, sample, &ending);
    builder->count -= pushed - ending.count;
    return root;
}

static const struct unwind_arch *arch_of(const stack_builder *builder,
                                         const struct task_sample *sample)
{
    const struct unwind_arch *arch = builder->arch;
    if (arch == NULL || sample->word_size == arch->word_size)
        return arch;
    return sample->word_size == 4 ? arch->narrow : NULL;
}

/* Says so if a stack was cut because a file did not answer. */
static enum session_stack_root blame_stall(const stack_builder *builder,
                                           enum session_stack_root root)
{
    const struct code_image *outermost = builder->frames[builder->count - 1].image;
    bool has_stalled =
        code_cache_is_incomplete(builder->cache) || (outermost != NULL && outermost->is_stand_in);
    return has_stalled && session_stack_is_cut(root) ? STACK_CUT_STALLED : root;
}

/* Takes the reason for the end of the user's frames, and returns that of the whole stack. */
static enum session_stack_root finish_user_part(stack_builder *builder,
                                                enum session_stack_root root)
{
    /* A sample in user code whose address is 0 has no frame yet if nothing else gave one. */
    if (builder->count == 0)
        push_sampled_address(builder);
    if (has_user_address(builder->stack->sample) && !builder->has_join)
        root = join_event(builder, root);
    return blame_stall(builder, root);
}

static enum session_stack_root add_user_part(stack_builder *builder,
                                             const struct task_sample *sample)
{
    builder->sample_arch = NULL;
    if (sample->walked.count > 0)
        return finish_user_part(builder, take_walk(builder, sample));

    /* In exec and exit, the registers describe a program that is no longer there. */
    const struct sampled_stack *stack = builder->stack;
    struct chain chain = chain_in(sample, (uint64_t)PERF_CONTEXT_USER);
    bool has_calls = task_sample_has_call_record(sample) && sample->stack_limit == 0;
    bool is_deferred = task_sample_is_deferred(sample);
    bool has_user_state = sample->registers != NULL || chain.length > 0 || is_deferred ||
                          (has_calls && builder->process->application != NULL);
    bool is_stale = stack->has_exited || (stack->is_starting && sample->stack_size == 0);
    if (sample->mode == MODE_KERNEL && (!has_user_state || is_stale)) {
        bool is_kernel_thread = !has_user_state && builder->process->application == NULL;
        return is_kernel_thread ? STACK_WHOLE : STACK_KERNEL_ONLY;
    }

    builder->sample_arch = arch_of(builder, sample);
    if (has_calls)
        return finish_user_part(builder, follow_call_record(builder, sample, chain));
    if (sample->registers != NULL && builder->sample_arch != NULL)
        return finish_user_part(builder, unwind(builder, sample, chain));
    if (chain.length > 0)
        return finish_user_part(builder, follow_chain(builder, chain));
    if (sample->mode == MODE_USER)
        push_sampled_address(builder);
    return is_deferred ? STACK_CUT_DEFERRED : STACK_CUT_ARCHITECTURE;
}

/* Returns STACK_WHOLE if the user's part may be added. The chain of a precise sample starts at the
 * interrupt, which is then a second exact frame, for the emitter to join by the kernel's symbols.
 */
static enum session_stack_root add_kernel_part(stack_builder *builder,
                                               const struct task_sample *sample)
{
    struct chain chain = chain_in(sample, (uint64_t)PERF_CONTEXT_KERNEL);
    push_kernel(builder, sample->runtime_address, FRAME_EXACT);
    if (sample->is_precise && chain.length > 0 && chain.addresses[0] != sample->runtime_address)
        push_kernel(builder, chain.addresses[0], FRAME_EXACT);
    for (size_t i = 1; i < chain.length; i++)
        push_kernel(builder, chain.addresses[i], FRAME_RETURN);

    /* The thread had left the kernel by the time of the interrupt. */
    if (sample->is_precise && sample->chain != NULL && chain.length == 0)
        return STACK_CUT_SKID;

    /* Joining the user's frames to an unfinished chain would invent a call. */
    return chain.length == 0 || chain.length >= sample->chain_limit ? STACK_CUT_IN_KERNEL
                                                                    : STACK_WHOLE;
}

static enum session_stack_root add_frames(stack_builder *builder, const struct task_sample *sample)
{
    if (builder->stack->is_unseen) {
        push_without_address(builder, FRAME_UNSEEN);
        return STACK_UNSEEN;
    }
    if (sample == NULL) {
        push_without_address(builder, FRAME_IN_UNKNOWN);
        return STACK_CUT_WAITING;
    }

    bool wants_callers = sample->chain != NULL || sample->stack_limit > 0 ||
                         sample->walked.count > 0 || task_sample_has_call_record(sample);
    if (sample->mode == MODE_ELSEWHERE) {
        push_without_address(builder, FRAME_IN_GUEST);
        return wants_callers ? STACK_CUT_UNKNOWN_CODE : STACK_FLAT;
    }

    if (sample->mode == MODE_KERNEL) {
        enum session_stack_root root = add_kernel_part(builder, sample);
        if (wants_callers && root != STACK_WHOLE)
            return root;
    } else if (!wants_callers) {
        push_sampled_address(builder);
    }
    return wants_callers ? add_user_part(builder, sample) : STACK_FLAT;
}

/* Takes off the innermost frames that are in the same image as the first. If that is all, their
 * caller is unknown. */
static struct frame_list without_agent(struct frame_list list)
{
    static const struct code_frame unknown = {.place = FRAME_IN_UNKNOWN};
    size_t count = 0;
    while (count < list.count && list.frames[count].place == FRAME_IN_IMAGE &&
           list.frames[count].image == list.frames[0].image)
        count++;
    bool has_caller = count < list.count;
    list.frames = has_caller ? list.frames + count : &unknown;
    list.count = has_caller ? list.count - count : 1;
    return list;
}

struct resolved_stack stack_builder_build(stack_builder *builder, const struct sampled_stack *stack)
{
    builder->stack = stack;
    builder->process = &stack->process->state;
    builder->recent = (struct region){0};
    builder->count = builder->kernel_count = 0;
    builder->has_join = false;
    language_frames_begin(builder->languages, stack);
    enum session_stack_root root = add_frames(builder, stack->sample);
    struct frame_list native = {.frames = builder->frames, .count = builder->count, .root = root};
    struct resolved_stack merged =
        language_frames_merge(builder->languages, native, builder->kernel_count,
                              builder->natives + builder->kernel_count);
    if (stack->sample != NULL && stack->sample->starts_in_agent) {
        merged.all = without_agent(merged.all);
        return merged;
    }
    return builder->has_join ? stack_splice_apply(&builder->splice, merged, builder->spliced)
                             : merged;
}

struct code_frame stack_builder_locate(stack_builder *builder, uint64_t runtime_address)
{
    const struct mapping *mapping = find_mapping(builder, runtime_address);
    if (mapping == NULL)
        return (struct code_frame){.place = FRAME_IN_UNKNOWN};
    return place_in(builder, mapping, runtime_address, FRAME_EXACT);
}
