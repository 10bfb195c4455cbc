#include "resolve/language_frames.h"

#include "base/array.h"
#include "base/timespan.h"

/* How many bytes of a thread's outermost frames are read; and how many of those are the end of the
 * large frame in which the runtime started the thread. */
enum { THREAD_START_SIZE = 2048, SAVED_REGISTERS_SIZE = 512 };

struct language_frames {
    code_cache *cache;
    uint64_t clock_offset_ns;
    runtime_memory *memory;
    GArray *named;  /* of runtime_frame */
    GArray *merged; /* of code_frame */

    /* Of the sample at hand: */
    const struct sampled_stack *stack;
    runtime_process *process;                    /* or NULL */
    const struct runtime_attachment *attachment; /* or NULL */
    struct walker_host host;
    bool has_forgotten_steps;
    uint8_t thread_start[THREAD_START_SIZE];
};

language_frames *language_frames_new(code_cache *cache, uint64_t clock_offset_ns)
{
    language_frames *self = g_new(language_frames, 1);
    self->cache = cache;
    self->clock_offset_ns = clock_offset_ns;
    self->memory = runtime_memory_new();
    self->named = ARRAY_NEW(struct runtime_frame);
    self->merged = ARRAY_NEW(struct code_frame);
    self->attachment = NULL;
    return self;
}

void language_frames_free(language_frames *self)
{
    runtime_memory_free(self->memory);
    g_array_unref(self->named);
    g_array_unref(self->merged);
    g_free(self);
}

/* Finding the runtime. */

/* V8 maps a part of its file a second time, so only the mapping that has the start of the code
 * tells where the file was loaded. */
static bool find_bias(const struct mapping *mapping, struct mapped_code code, uint64_t *bias)
{
    ARRAY_FOR_EACH (struct code_segment, segment, code.image->layout) {
        uint64_t start = code.base + segment->file_offset;
        if (start >= mapping->start && start < mapping->end) {
            *bias = start - segment->elf_address;
            return true;
        }
    }
    return false;
}

/* Only a file with the name of a runtime is worth waiting for. Any other file that is not open yet
 * is looked at again for a later sample. */
static bool is_open(language_frames *self, const struct mapping *mapping, struct mapped_code *code)
{
    if (mapping->runtime == NULL)
        return mapped_file_is_open(mapping->file, code);
    *code = code_cache_mapped(self->cache, mapping->file);
    return code->image == NULL || !code->image->is_stand_in;
}

/* A process may map a file between any two samples, so what was searched before is passed over. */
static void search_for_runtime(language_frames *self, const struct process_state *process)
{
    uint32_t searched_before = runtime_process_searched_count(process->language);
    uint32_t searched_count = process->file_count;
    for (const struct mapping *mapping =
             address_space_next_newer(process->space, 0, searched_before);
         mapping != NULL;
         mapping = address_space_next_newer(process->space, mapping->end, searched_before)) {
        struct mapped_code code;
        uint64_t bias;
        if (!is_open(self, mapping, &code)) {
            searched_count = MIN(searched_count, mapping->file_number - 1);
        } else if (code.image != NULL && code.image->runtime_exports != NULL &&
                   find_bias(mapping, code, &bias)) {
            runtime_process_found(process->language, code.image->runtime_exports, bias,
                                  code.image->path);
            return;
        }
    }
    runtime_process_found_none(process->language, searched_count, process->file_count);
}

bool language_frames_attach(language_frames *self, const struct process_state *process,
                            uint64_t time_ns)
{
    if (process->language == NULL)
        return false;
    if (runtime_process_needs_search(process->language, process->file_count))
        search_for_runtime(self, process);
    return runtime_process_attach(process->language, self->memory, time_ns + self->clock_offset_ns);
}

/* Unwinding. */

void language_frames_begin(language_frames *self, const struct sampled_stack *stack)
{
    self->stack = stack;
    self->has_forgotten_steps = false;
    self->process = stack->process->state.language;
    self->attachment = runtime_process_attachment(self->process);
    if (self->attachment == NULL)
        return;
    runtime_memory_begin(self->memory, self->attachment->source,
                         stack->time_ns + self->clock_offset_ns);
    walker_host_begin(&self->host, self->memory);
}

void language_frames_forget_steps(language_frames *self)
{
    self->has_forgotten_steps = true;
    if (self->attachment != NULL)
        walker_host_begin(&self->host, self->memory);
}

bool language_frames_is_in_file(const struct runtime_attachment *attachment,
                                struct mapped_code code, uint64_t runtime_address)
{
    if (code.image == NULL)
        return false;
    uint64_t elf_address;
    return attachment == NULL || code.image->runtime_exports != attachment->target->exports ||
           !layout_to_address(code.image->layout, runtime_address - code.base, &elf_address) ||
           elf_address + attachment->target->bias == runtime_address;
}

bool language_frames_owns(const language_frames *self, struct mapped_code code,
                          uint64_t runtime_address)
{
    bool is_in_file = language_frames_is_in_file(self->attachment, code, runtime_address);
    return runtime_attachment_owns(self->attachment, runtime_address, is_in_file);
}

enum unwind_crossing language_frames_cross(language_frames *self,
                                           const struct unwind_request *request,
                                           struct unwind_crossed *crossed)
{
    return walker_host_step(&self->host, self->attachment->runtime->reader,
                            self->attachment->layout.words, request, crossed);
}

bool language_frames_read_thread_start(language_frames *self, struct mapped_code code, uint64_t sp,
                                       uint64_t cfa, struct unwind_memory *memory)
{
    const struct runtime_attachment *attachment = self->attachment;
    uint64_t least_size = attachment != NULL ? attachment->runtime->reader->thread_frame_min : 0;
    uint64_t start = cfa - SAVED_REGISTERS_SIZE;
    if (least_size == 0 || code.image == NULL ||
        code.image->runtime_exports != attachment->target->exports || cfa < sp + least_size ||
        !runtime_memory_read_stable(self->memory, start, self->thread_start, THREAD_START_SIZE))
        return false;
    memory->runtime_address = start;
    memory->bytes = self->thread_start;
    memory->size = THREAD_START_SIZE;
    memory->missed = MISSED_NOTHING;
    return true;
}

/* Finding the notes. */

/* Notes of frames that were later taken back are left out. */
static struct task_notes notes_of_steps(const language_frames *self, size_t native_count)
{
    const struct task_sample *sample = self->stack->sample;
    struct task_notes notes = sample->notes;
    if (sample->walked.count == 0 || self->has_forgotten_steps)
        notes = (struct task_notes){.list = self->host.notes, .count = self->host.note_count};
    while (notes.count > 0 && notes.list[notes.count - 1].frame >= native_count)
        notes.count--;
    notes.capture = CAPTURE_EXACT;
    return notes;
}

/* Returns how much of the copy of the stack must be unchanged for a capture to belong with it. What
 * lies beyond the outermost frame may be another thread's to change. */
static size_t size_of_frames(const language_frames *self, const struct runtime_sample *sample)
{
    enum { SIZE_MIN = 64 };
    size_t size = self->stack->sample->stack_size;
    uint64_t outermost_sp = sample->natives[sample->native_count - 1].sp;
    if (sample->is_whole && outermost_sp > sample->natives[0].sp)
        size = (size_t)MIN(outermost_sp - sample->natives[0].sp, size);
    return MAX(size, SIZE_MIN);
}

static bool is_stack_unchanged(language_frames *self, uint64_t sp, size_t size)
{
    const struct task_sample *sample = self->stack->sample;
    return size <= sample->stack_size &&
           runtime_stack_unchanged_size(self->memory, sp, sample->stack, size) == size;
}

/* A thread that is still waiting, or still in one long native call, can be read now. */
static struct task_notes capture_now(language_frames *self, uint64_t sp, size_t frames_size)
{
    if (!is_stack_unchanged(self, sp, frames_size))
        return (struct task_notes){.capture = CAPTURE_NONE};

    runtime_memory_begin(self->memory, self->attachment->source, clock_now_ns(CLOCK_MONOTONIC));
    walker_host_begin(&self->host, self->memory);
    bool is_complete;
    if (!runtime_process_capture_twice(self->process, &self->host, self->stack->tid, sp,
                                       &is_complete) ||
        !is_stack_unchanged(self, sp, frames_size))
        return (struct task_notes){.capture = CAPTURE_NONE};
    return (struct task_notes){
        .list = self->host.notes,
        .count = self->host.note_count,
        .capture = is_complete ? CAPTURE_EXACT : CAPTURE_FAILED,
    };
}

/* Merging. */

static void push_language(language_frames *self, const struct runtime_frame *frame)
{
    struct code_frame merged = {
        .function = frame->function,
        .offset = session_source_offset(frame->function->start, frame->execution, frame->line),
        .kind = FRAME_EXACT,
        .place = FRAME_IN_SOURCE,
    };
    g_array_append_val(self->merged, merged);
}

/* Each language frame goes inside the native frame that runs it. Those whose native frames lie
 * beyond a cut in the stack come after a frame for the gap, so that no call is invented. */
static void interleave(language_frames *self, const struct code_frame *user, size_t user_count)
{
    const struct runtime_frame *next = (void *)self->named->data, *end = next + self->named->len;
    for (size_t i = 0; i < user_count; i++) {
        for (; next < end && next->native == i; next++)
            push_language(self, next);
        g_array_append_val(self->merged, user[i]);
    }
    if (next < end)
        push_language(self, &(struct runtime_frame){.function = runtime_process_gap(self->process),
                                                    .execution = EXECUTION_STUB});
    for (; next < end; next++)
        push_language(self, next);
}

static const struct runtime_frame *outermost_named(const language_frames *self)
{
    return &g_array_index(self->named, struct runtime_frame, self->named->len - 1);
}

static struct frame_list merged_list(const language_frames *self, enum session_stack_root root)
{
    return (struct frame_list){
        .frames = (void *)self->merged->data,
        .count = MIN(self->merged->len, SESSION_DEPTH_MAX),
        .root = self->merged->len > SESSION_DEPTH_MAX ? STACK_CUT_TOO_DEEP : root,
    };
}

static void join(language_frames *self, struct resolved_stack *stack, size_t first_user)
{
    struct frame_list native = stack->all;
    size_t user_count = native.count - first_user;
    if (native.root == STACK_WHOLE && outermost_named(self)->native >= user_count) {
        stack->lack = LACKS_FIT;
        return;
    }
    g_array_append_vals(self->merged, native.frames, (unsigned)first_user);
    interleave(self, native.frames + first_user, user_count);
    stack->all = merged_list(self, native.root);
    if (self->merged->len > SESSION_DEPTH_MAX)
        stack->native = native;
}

/* Frames that were read after the thread had moved on are a sample in their own right. Only the
 * native frames from the one that runs the outermost of them are known to have stayed. */
static void stand_alone(language_frames *self, struct resolved_stack *stack, size_t first_user)
{
    struct frame_list native = stack->all;
    size_t user_count = native.count - first_user;
    size_t outer = MIN(outermost_named(self)->native, user_count);
    ARRAY_FOR_EACH (struct runtime_frame, frame, self->named)
        push_language(self, frame);
    g_array_append_vals(self->merged, native.frames + first_user + outer,
                        (unsigned)(user_count - outer));
    stack->all = merged_list(self, outer < user_count ? native.root : STACK_WHOLE);
    stack->native = native;
    stack->lack = LACKS_TIMING;
}

static struct task_notes find_notes(language_frames *self, const struct runtime_sample *sample)
{
    if (self->attachment->runtime->reader->capture == NULL)
        return notes_of_steps(self, sample->native_count);
    struct task_notes notes = self->stack->sample->notes;
    size_t frames_size = size_of_frames(self, sample);
    if (notes.unchanged_size >= frames_size)
        notes.capture = CAPTURE_EXACT;
    return notes.capture != CAPTURE_NONE ? notes
                                         : capture_now(self, sample->natives[0].sp, frames_size);
}

/* Whether a runtime that is not attached would have had frames to give. Its interpreter may be
 * anywhere in its own file, but so may the code that starts it, so that file counts only once the
 * runtime has started. */
static bool may_have_frames(const struct runtime *runtime, bool is_starting,
                            struct frame_list native)
{
    if (runtime->reader->capture != NULL)
        return true;
    for (size_t i = 0; i < native.count; i++) {
        const struct code_frame *frame = &native.frames[i];
        bool is_in_runtime =
            frame->place == FRAME_IN_IMAGE && frame->image->runtime_exports != NULL;
        if (frame->place == FRAME_IN_ANONYMOUS ||
            (is_in_runtime && runtime->has_built_in_code && !is_starting))
            return true;
    }
    return false;
}

/* Whether the driver met the runtime's code before it knew of the runtime, and so crossed that code
 * without the walker. */
static bool was_walked_unaware(const language_frames *self, const struct runtime_sample *sample)
{
    const struct task_sample *taken = self->stack->sample;
    if (taken->walked.count == 0 || taken->walked.knew_runtime)
        return false;
    for (size_t i = 0; i < sample->native_count; i++) {
        if (sample->natives[i].is_owned)
            return true;
    }
    return false;
}

static enum runtime_lack name_frames(language_frames *self, struct runtime_sample *sample,
                                     enum capture *capture)
{
    struct task_notes notes = find_notes(self, sample);
    *capture = notes.capture;
    bool is_missing = notes.capture == CAPTURE_NONE || notes.capture == CAPTURE_MISSED;
    if ((is_missing || notes.capture == CAPTURE_FAILED) && sample->is_whole &&
        !runtime_process_has_runner(self->process, sample))
        return LACKS_NOTHING;
    if (is_missing || was_walked_unaware(self, sample))
        return LACKS_CAPTURE;
    if (notes.capture == CAPTURE_FAILED)
        return LACKS_FIT;

    sample->notes = notes.list;
    sample->note_count = notes.count;
    enum runtime_lack lack = runtime_process_name(self->process, self->memory, sample, self->named);
    if (notes.capture != CAPTURE_LATE)
        return lack;

    /* With no native frames, there is nothing for the notes to disagree with. */
    struct runtime_sample alone = {.notes = notes.list, .note_count = notes.count};
    if (lack == LACKS_FIT)
        lack = runtime_process_name(self->process, self->memory, &alone, self->named);

    /* The thread may have left all its frames by then, as it does at the end of a request. */
    bool has_left = lack == LACKS_NOTHING && self->named->len == 0 &&
                    runtime_process_has_runner(self->process, sample);
    return has_left ? LACKS_CAPTURE : lack;
}

/* Says why a sample cannot be given frames, if it would have any. */
static enum runtime_lack find_obstacle(const language_frames *self, const struct runtime *runtime,
                                       struct frame_list native)
{
    enum runtime_lack refusal = runtime_process_refusal(self->process);
    bool captures = runtime->reader->capture != NULL;
    if (captures && native.root == STACK_FLAT && refusal != LACKS_SUPPORT)
        return LACKS_CALLERS;
    if (captures && self->stack->sample->starts_in_agent &&
        !runtime->reader->is_captured_by_heap_agent)
        return LACKS_AGENT;
    if (self->attachment != NULL || !may_have_frames(runtime, refusal == LACKS_NOTHING, native))
        return LACKS_NOTHING;
    return refusal != LACKS_NOTHING ? refusal : LACKS_START;
}

struct resolved_stack language_frames_merge(language_frames *self, struct frame_list native,
                                            size_t first_user, const struct runtime_native *natives)
{
    struct resolved_stack stack = {.all = native};
    const struct runtime *runtime =
        self->process != NULL ? runtime_process_runtime(self->process) : NULL;
    if (runtime == NULL || self->stack->sample == NULL || first_user >= native.count)
        return stack;
    stack.lack = find_obstacle(self, runtime, native);
    if (stack.lack != LACKS_NOTHING || self->attachment == NULL)
        return stack;

    struct runtime_sample sample = {
        .natives = natives,
        .native_count = native.count - first_user,
        .is_whole = native.root == STACK_WHOLE,
    };
    enum capture capture;
    g_array_set_size(self->named, 0);
    g_array_set_size(self->merged, 0);
    stack.lack = name_frames(self, &sample, &capture);

    /* A wait that was over before it could be read has a caveat for its whole stack. */
    if (stack.lack == LACKS_CAPTURE && native.root == STACK_CUT_WAITING)
        stack.lack = LACKS_NOTHING;
    if (self->named->len > 0 && capture == CAPTURE_LATE)
        stand_alone(self, &stack, first_user);
    else if (self->named->len > 0)
        join(self, &stack, first_user);
    return stack;
}
