#include "track/stack_builder.h"

#include "track/generated.h"
#include "unwind/walk.h"

#include <linux/perf_event.h>

struct stack_builder {
    const struct unwind_arch *arch;
    kernel_map *kernel;
    struct code_image *unknown, *elsewhere;

    /* Of the sample at hand: */
    const struct process *process;
    uint64_t time_ns;
    const struct unwind_arch *sample_arch; /* or NULL */
    const struct mapping *recent;
    size_t count;
    struct code_frame frames[SESSION_DEPTH_MAX];
    struct unwind_frame walked[SESSION_DEPTH_MAX];
};

/* The addresses of one context in a call chain. `addresses` is NULL if it has no such context. */
struct chain {
    const uint64_t *addresses;
    size_t length;
};

stack_builder *stack_builder_new(const struct unwind_arch *arch, kernel_map *kernel)
{
    stack_builder *builder = g_new0(stack_builder, 1);
    builder->arch = arch;
    builder->kernel = kernel;
    builder->unknown = code_image_new(IMAGE_UNKNOWN, "[unknown]");
    builder->elsewhere = code_image_new(IMAGE_UNKNOWN, "[guest]");
    builder->elsewhere->problem = g_strdup("this is a virtual machine's code; profile inside it");
    return builder;
}

void stack_builder_free(stack_builder *builder)
{
    if (builder == NULL)
        return;
    code_image_free(builder->unknown);
    code_image_free(builder->elsewhere);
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
    chain.length = MIN(chain.length, SESSION_DEPTH_MAX / 2);
    return chain;
}

static void push(stack_builder *builder, struct code_image *image, uint64_t offset, bool is_return)
{
    image->is_sampled = true;
    builder->frames[builder->count++] = (struct code_frame){image, offset, is_return, 0};
}

static void push_user(stack_builder *builder, const struct mapping *mapping,
                      uint64_t runtime_address, bool is_return)
{
    if (mapping == NULL)
        push(builder, builder->unknown, 0, false);
    else
        push(builder, mapping->image ?: generated_image(builder->process->generated, mapping),
             runtime_address - mapping->start + mapping->file_offset, is_return);
}

static bool is_in(const struct code_frame *frame, const char *prefix)
{
    struct symbol function;
    return code_image_function_at(frame->image, frame->file_offset - frame->is_return, &function) &&
           g_str_has_prefix(function.name, prefix);
}

static void push_kernel(stack_builder *builder, uint64_t runtime_address, uint64_t time_ns)
{
    uint64_t offset;
    struct code_image *image =
        kernel_map_locate(builder->kernel, runtime_address, time_ns, &offset);
    const struct code_frame *inner =
        builder->count > 0 ? &builder->frames[builder->count - 1] : NULL;

    /* A run of frames that cannot be placed says no more than one does. */
    if (image->symbols == NULL && inner != NULL && inner->image == image)
        return;

    /* What lies outside one of x86's entry stubs was interrupted, and made no call. That decides
     * its name only at the first byte of a function. */
    struct symbol function;
    bool is_return = inner != NULL && offset != 0 &&
                     !(code_image_function_at(image, offset, &function) &&
                       function.start == offset && is_in(inner, "asm_"));
    push(builder, image, offset, is_return);
}

/* POWER's chains have the link register second. It names the caller only in a function that has not
 * yet saved it or made a call of its own. */
static bool is_stale_link(const stack_builder *builder, struct chain chain, uint64_t time_ns)
{
    if (builder->arch == NULL || builder->arch->frames != FRAMES_BACK_CHAINED)
        return false;

    const struct code_frame *leaf = &builder->frames[0];
    struct symbol function;
    uint64_t offset;
    return (chain.length > 2 && chain.addresses[1] == chain.addresses[2]) ||
           (kernel_map_locate(builder->kernel, chain.addresses[1], time_ns, &offset) ==
                leaf->image &&
            code_image_function_at(leaf->image, leaf->file_offset, &function) &&
            offset - function.start < function.size);
}

static const struct mapping *find_mapping(stack_builder *builder, uint64_t runtime_address)
{
    const struct mapping *recent = builder->recent;
    if (recent == NULL || runtime_address < recent->start || runtime_address >= recent->end)
        builder->recent = address_space_find(builder->process->space, runtime_address);
    return builder->recent;
}

static struct unwind_code locate(void *context, uint64_t runtime_address)
{
    stack_builder *builder = context;
    const struct mapping *mapping = find_mapping(builder, runtime_address);
    struct unwind_code code = {.region = mapping};
    if (mapping == NULL)
        return code;

    const struct code_image *image = mapping->image;
    uint64_t file_offset = runtime_address - mapping->start + mapping->file_offset;
    code.is_generated = image == NULL || image->runtime == RUNTIME_NODE; /* V8 has some built in */
    code.is_hotspot = image == NULL && builder->process->runtime == RUNTIME_JVM;
    if (image != NULL && image->unwind_table != NULL &&
        unwind_table_arch(image->unwind_table) ==
            (builder->sample_arch ?: unwind_table_arch(image->unwind_table)) &&
        layout_to_address(image->layout, file_offset, &code.elf_address))
        code.table = image->unwind_table;
    return code;
}

static const struct rule *infer(void *context, uint64_t runtime_address, bool is_return)
{
    stack_builder *builder = context;
    return generated_rule(builder->process->generated, builder->sample_arch, runtime_address,
                          is_return, builder->time_ns);
}

static struct unwind_registers registers_of(const struct unwind_arch *arch,
                                            const struct task_sample *sample)
{
    struct unwind_registers registers = {0};
    const uint64_t *value = sample->registers;
    for (uint64_t rest = sample->register_mask; rest != 0; rest &= rest - 1, value++) {
        int bit = __builtin_ctzll(rest);
        if ((arch->perf_register_mask >> bit & 1) != 0)
            registers_set(&registers,
                          arch->perf_register_columns != NULL ? arch->perf_register_columns[bit]
                                                              : (unsigned)bit,
                          arch->word_size == 4 ? (uint32_t)*value : *value);
    }
    return registers;
}

static enum session_stack_root root_for(enum unwind_end end, const struct task_sample *sample,
                                        bool has_chain)
{
    static const enum session_stack_root roots[] = {
        [UNWIND_WHOLE] = STACK_WHOLE,
        [UNWIND_RED_ZONE] = STACK_CUT_RED_ZONE,
        [UNWIND_OTHER_STACK] = STACK_CUT_OTHER_STACK,
        [UNWIND_NO_RULE] = STACK_CUT_NO_RULE,
        [UNWIND_BAD_RULE] = STACK_CUT_BAD_RULE,
        [UNWIND_UNKNOWN_CODE] = STACK_CUT_UNKNOWN_CODE,
        [UNWIND_NO_FRAME_POINTER] = STACK_CUT_NO_FRAME_POINTER,
        [UNWIND_TOO_DEEP] = STACK_CUT_TOO_DEEP,
    };
    if (end != UNWIND_OUT_OF_STACK)
        return roots[end];
    if (sample->state != STATE_RUNNING && sample->stack_size == 0)
        return STACK_CUT_WAITING;
    if (has_chain)
        return STACK_CUT_NO_FRAME_POINTER;
    return sample->stack_size == sample->stack_limit ? STACK_CUT_COPY_FULL : STACK_CUT_NOT_RESIDENT;
}

static enum session_stack_root unwind(stack_builder *builder, const struct task_sample *sample,
                                      const struct unwind_registers *registers, struct chain chain)
{
    struct unwind_request request = {
        .arch = builder->sample_arch,
        .registers = *registers,
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .chain = chain.length > 0 ? chain.addresses + 1 : NULL, /* the first is no caller */
        .chain_length = chain.length > 0 ? chain.length - 1 : 0,
        .locate = locate,
        .infer = infer,
        .context = builder,
    };
    enum unwind_end end;
    size_t count = unwind_walk(&request, builder->walked, SESSION_DEPTH_MAX - builder->count, &end);

    /* A precise event reports the instruction that caused it, which the registers are past. */
    if (sample->mode == MODE_USER && sample->runtime_address != 0 && count > 0)
        builder->walked[0] = (struct unwind_frame){
            sample->runtime_address, find_mapping(builder, sample->runtime_address), false};

    for (const struct unwind_frame *frame = builder->walked; count-- > 0; frame++)
        push_user(builder, frame->region, frame->runtime_address, frame->is_return);
    return root_for(end, sample, chain.length > 0);
}

/* Without registers or rules, the kernel's chain can only be followed while it is in known code. */
static enum session_stack_root follow_chain(stack_builder *builder, struct chain chain)
{
    for (size_t i = 0; i < chain.length; i++) {
        struct unwind_code code = locate(builder, chain.addresses[i] - (i > 0));
        if (code.region == NULL && i > 0)
            break;
        push_user(builder, code.region, chain.addresses[i], i > 0);

        const struct rule *rule =
            code.table != NULL ? unwind_table_lookup(code.table, code.elf_address) : NULL;
        if (rule != NULL && rule_is_outermost(rule))
            return STACK_WHOLE;

        /* What follows a function without a frame is some caller's caller. */
        if (rule != NULL && !rule_keeps_frame_pointer(unwind_table_arch(code.table), rule))
            break;
    }
    return STACK_CUT_NO_FRAME_POINTER;
}

/* The driver used the mappings that it knew of. Past one that has changed since, its frames are
 * void. */
static enum session_stack_root take_walk(stack_builder *builder, const struct task_sample *sample)
{
    const struct task_walk *walk = &sample->walked;
    for (size_t i = 0; i < walk->count; i++) {
        bool is_return = (walk->addresses[i] & TASK_WALKED_EXACT) == 0;
        uint64_t address = walk->addresses[i] & ~TASK_WALKED_EXACT;
        if (i == 0 && sample->mode == MODE_USER && sample->runtime_address != 0)
            address = sample->runtime_address;

        const struct mapping *mapping = find_mapping(builder, address - is_return);
        if (mapping != NULL || i == 0)
            push_user(builder, mapping, address, is_return);
        if (mapping == NULL || mapping->since_ns > walk->taught_ns)
            return mapping == NULL ? STACK_CUT_UNKNOWN_CODE : STACK_CUT_REMAPPED;
    }
    return walk->root;
}

static enum session_stack_root add_user_part(stack_builder *builder, const struct task_event *event,
                                             const struct thread *thread)
{
    const struct task_sample *sample = &event->sample;
    if (sample->walked.count > 0)
        return take_walk(builder, sample);

    const struct unwind_arch *arch = builder->arch;
    if (arch != NULL && sample->word_size != arch->word_size)
        arch = sample->word_size == 4 ? arch->narrow : NULL;
    builder->sample_arch = arch;
    struct chain chain = chain_in(sample, (uint64_t)PERF_CONTEXT_USER);

    /* In exec and exit, the registers describe a program that is no longer there. */
    bool has_user_state = sample->registers != NULL || chain.length > 0;
    bool is_stale =
        thread->exit_ns != 0 || (thread->process->is_starting && sample->stack_size == 0);
    if (sample->mode == MODE_KERNEL && (!has_user_state || is_stale))
        return has_user_state || thread->process->application != NULL ? STACK_CUT_NO_USER_STACK
                                                                      : STACK_WHOLE;

    if (sample->registers != NULL && arch != NULL) {
        struct unwind_registers registers = registers_of(arch, sample);
        return unwind(builder, sample, &registers, chain);
    }
    if (chain.length > 0)
        return follow_chain(builder, chain);

    if (sample->mode == MODE_USER)
        push_user(builder, find_mapping(builder, sample->runtime_address), sample->runtime_address,
                  false);
    return STACK_CUT_ARCHITECTURE;
}

static enum session_stack_root add_frames(stack_builder *builder, const struct task_event *event,
                                          const struct thread *thread)
{
    const struct task_sample *sample = &event->sample;
    bool wants_callers =
        sample->chain != NULL || sample->stack_limit > 0 || sample->walked.count > 0;

    if (sample->mode == MODE_ELSEWHERE) {
        push(builder, builder->elsewhere, 0, false);
        return wants_callers ? STACK_CUT_UNKNOWN_CODE : STACK_FLAT;
    }

    if (sample->mode == MODE_KERNEL) {
        struct chain chain = chain_in(sample, (uint64_t)PERF_CONTEXT_KERNEL);
        push_kernel(builder, sample->runtime_address, event->time_ns);
        for (size_t i = 1; i < chain.length; i++) {
            if (chain.addresses[i] != 0 &&
                !(i == 1 && is_stale_link(builder, chain, event->time_ns)))
                push_kernel(builder, chain.addresses[i], event->time_ns);
        }
        if (!wants_callers)
            return STACK_FLAT;

        /* Joining the user's frames to an unfinished chain would invent a call. */
        if (chain.length == 0 || chain.length >= sample->chain_limit)
            return STACK_CUT_IN_KERNEL;
    } else if (!wants_callers) {
        push_user(builder, find_mapping(builder, sample->runtime_address), sample->runtime_address,
                  false);
        return STACK_FLAT;
    }

    /* A new thread has yet to call anything. */
    size_t kernel_count = builder->count;
    enum session_stack_root root = add_user_part(builder, event, thread);
    bool is_newborn = root == STACK_CUT_NO_RULE && kernel_count > 0 &&
                      builder->count == kernel_count + 1 && thread->tid != thread->process->pid &&
                      is_in(&builder->frames[kernel_count - 1], "ret_from_fork");
    return is_newborn ? STACK_WHOLE : root;
}

struct built_stack stack_builder_build(stack_builder *builder, const struct task_event *event,
                                       const struct thread *thread)
{
    builder->process = thread->process;
    builder->time_ns = event->time_ns;
    builder->recent = NULL;
    builder->count = 0;
    enum session_stack_root root = add_frames(builder, event, thread);
    return (struct built_stack){builder->frames, builder->count, root};
}

struct built_stack stack_builder_unknown(stack_builder *builder, enum session_stack_root root)
{
    builder->count = 0;
    push(builder, builder->unknown, 0, false);
    return (struct built_stack){builder->frames, builder->count, root};
}
