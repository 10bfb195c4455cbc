#include "profile/builder.h"

#include "base/idmap.h"
#include "profile/arcs.h"
#include "profile/early_lines.h"
#include "profile/evidence.h"
#include "profile/frame_merging.h"
#include "profile/heap_builder.h"
#include "profile/intervals.h"
#include "profile/origins.h"
#include "profile/sample_details.h"
#include "profile/weights.h"

#include <inttypes.h>

struct profile_builder {
    struct profile *profile;
    GHashTable *identities; /* the runs, events, images, processes and threads, each by a text */
    idmap frames, arcs;     /* -> 1 + index */
    tally_table *tallies;
    struct sample_details details;
    struct profile_thread *no_thread;
    bool is_settled;
    struct segment_plan plan;
    early_lines *early; /* or NULL */
    heap_builder *heap; /* of the segment's recording */

    /* The segment's numbers, translated: */
    struct profile_recording *recording;
    GPtrArray *events, *images, *processes, *threads;
    GArray *frame_indexes, *stack_indexes;
    idmap provisional; /* the indexes of frames that may be moved */
};

/* Returns the object with this identity. A new one has `size` zeroed bytes, of which the first
 * four, by the convention of profile.h, get its index in `all`. */
G_GNUC_PRINTF(5, 6)
static void *find_or_add(profile_builder *builder, GPtrArray *all, size_t size, bool *is_new,
                         const char *identity_format, ...)
{
    va_list arguments;
    va_start(arguments, identity_format);
    g_autofree char *identity = g_strdup_vprintf(identity_format, arguments);
    va_end(arguments);

    uint32_t *object = g_hash_table_lookup(builder->identities, identity);
    *is_new = object == NULL;
    if (*is_new) {
        object = g_malloc0(size);
        *object = all->len;
        g_ptr_array_add(all, object);
        g_hash_table_insert(builder->identities, g_steal_pointer(&identity), object);
    }
    return object;
}

static struct profile_recording *find_recording(profile_builder *builder, struct session_run run)
{
    struct profile *profile = builder->profile;
    bool is_new;
    struct profile_recording *recording =
        find_or_add(builder, profile->recordings, sizeof *recording, &is_new, "run %s", run.id);
    if (!is_new)
        return recording;

    const char **texts[] = {&run.id,           &run.writer,       &run.host,        &run.kernel,
                            &run.architecture, &run.cpu_model,    &run.target_name, &run.unwinder,
                            &run.cpu_id,       &run.cpu_signature};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = profile_keep(profile, *texts[i]);
    profile_recording_init(recording, &run);
    recording->window = builder->plan.window;
    if (profile->intervals != NULL)
        profile_add_intervals(profile, recording, builder->plan.recording_span);
    return recording;
}

static void begin_segment(profile_builder *builder, const struct session_run *run)
{
    struct profile *profile = builder->profile;
    struct profile_recording *recording = find_recording(builder, *run);
    if (recording != builder->recording) {
        g_clear_pointer(&builder->heap, heap_builder_finish);
        builder->heap = heap_builder_new(profile, recording, builder->tallies);
    }
    builder->recording = recording;
    if (profile->segment_count++ == 0)
        profile->run = builder->recording->run;
    profile->run.flags |= run->flags;

    /* Each segment names its functions again, and sealing drops the repeats. */
    for (unsigned i = 1; i < builder->images->len; i++) {
        struct profile_image *image = builder->images->pdata[i];
        if (symtab_is_mostly_new(image->symbols))
            symtab_seal(image->symbols);
    }

    /* Number 0 stands for none. */
    g_ptr_array_set_size(builder->events, 1);
    g_ptr_array_set_size(builder->images, 1);
    g_ptr_array_set_size(builder->processes, 1);
    g_ptr_array_set_size(builder->threads, 1);
    builder->threads->pdata[0] = builder->no_thread;
    g_array_set_size(builder->frame_indexes, 1);
    g_array_set_size(builder->stack_indexes, 0);
    for (uint32_t root = 0; root < SESSION_STACK_ROOTS; root++)
        g_array_append_val(builder->stack_indexes, root);
}

static void add_event(profile_builder *builder, struct session_event record)
{
    struct profile *profile = builder->profile;
    record.name = profile_keep(profile, record.name);
    record.description = profile_keep(profile, record.description);
    record.unit_mask_description = profile_keep(profile, record.unit_mask_description);

    bool is_new;
    struct profile_event *event =
        find_or_add(builder, profile->events, sizeof *event, &is_new,
                    "event %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %u %u %s", record.period,
                    record.frequency_hz, record.unit_mask, record.flags, (unsigned)record.unit,
                    (unsigned)record.heap_role, record.name);
    event->recorded = record;
    heap_builder_add_event(builder->heap, event);
    g_ptr_array_add(builder->events, event);
    profile_recording_add_event(builder->recording, event->index);
}

static void add_image(profile_builder *builder, const struct session_image *record)
{
    struct profile *profile = builder->profile;

    /* Opsis knows an image by its contents, and OProfile by its time. */
    uint64_t mtime_ns = (record->flags & IMAGE_FROM_OPROFILE) != 0 ? record->mtime_ns + 1 : 0;
    g_autofree char *identity = g_strdup_printf(
        "image %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %p %p", record->kind, record->size,
        record->checksum, mtime_ns, profile_keep(profile, record->build_id),
        profile_keep(profile, record->path));
    struct profile_image *image = g_hash_table_lookup(builder->identities, identity);
    if (image == NULL) {
        image = profile_add_image(profile, *record);
        g_hash_table_insert(builder->identities, g_steal_pointer(&identity), image);
        if (builder->early != NULL)
            early_lines_add(builder->early, image);
    }

    /* Another of the recordings may not have read the runtime's frames, or checked the file. */
    image->recorded.flags |= record->flags & (IMAGE_IS_RUNTIME | IMAGE_IS_UNCHECKED);
    g_ptr_array_add(builder->images, image);
}

static void add_layout(profile_builder *builder, const struct session_layout *record)
{
    struct profile_image *image = builder->images->pdata[record->image];
    struct code_segment segment = {
        .file_offset = record->file_offset,
        .elf_address = record->elf_address,
        .size = record->size,
    };
    if (image->layout->len < LAYOUT_SEGMENTS_MAX &&
        !layout_find(image->layout, segment.file_offset))
        g_array_append_val(image->layout, segment);
}

static void add_symbol(profile_builder *builder, const struct session_symbol *record)
{
    struct profile_image *image = builder->images->pdata[record->image];
    const char *name = profile_keep(builder->profile, record->name);
    symtab_add(image->symbols,
               (struct symbol){.start = record->file_offset, .size = record->size, .name = name},
               name[0] == '\0');
    if (record->first_line != 0 && record->first_line <= UINT32_MAX)
        *idmap_slot(&image->first_lines, record->file_offset, 0) = (uint32_t)record->first_line;
}

static void add_process(profile_builder *builder, const struct session_process *record)
{
    bool is_new;
    struct profile_process *process = find_or_add(
        builder, builder->profile->processes, sizeof *process, &is_new,
        "process %" PRIu64 " %" PRIu64 " %p", record->pid, record->start_ns, builder->recording);
    if (is_new) {
        process->pid = (uint32_t)record->pid;
        process->start_ns = record->start_ns;
        process->recording = builder->recording;
        process->command_line = "";
    }
    g_ptr_array_add(builder->processes, process);
}

static void add_program(profile_builder *builder, const struct session_program *record)
{
    struct profile_process *process = builder->processes->pdata[record->process];
    if (record->application != 0)
        process->application = builder->images->pdata[record->application];
    if (record->command_line != NULL && record->command_line[0] != '\0')
        process->command_line = profile_keep(builder->profile, record->command_line);
}

static void add_thread(profile_builder *builder, const struct session_thread *record)
{
    struct profile *profile = builder->profile;
    const struct profile_process *process = builder->processes->pdata[record->process];
    const char *comm = profile_keep(profile, record->comm);
    const char *cgroup = profile_keep(profile, record->cgroup);

    bool is_new;
    struct profile_thread *thread =
        find_or_add(builder, profile->threads, sizeof *thread, &is_new,
                    "thread %u %" PRIu64 " %p %p", process->index, record->tid, comm, cgroup);
    *thread = (struct profile_thread){
        .index = thread->index,
        .process = process,
        .tid = (uint32_t)record->tid,
        .comm = comm,
        .cgroup = cgroup,
    };
    g_ptr_array_add(builder->threads, thread);
}

static void add_frame(profile_builder *builder, const struct session_frame *record)
{
    struct profile_frame frame = {
        .image = builder->images->pdata[record->image],
        .file_offset = record->file_offset,
        .is_return = record->is_return != 0,
    };
    GArray *frames = builder->profile->frames;
    uint32_t index = record->is_provisional != 0
                         ? g_array_append_val(frames, frame)->len - 1
                         : profile_intern_frame(&builder->frames, frames, &frame);
    g_array_append_val(builder->frame_indexes, index);
    if (record->is_provisional != 0)
        idmap_add(&builder->provisional, index, 0);
}

static void place_frame(profile_builder *builder, const struct session_placement *record)
{
    uint32_t index = g_array_index(builder->frame_indexes, uint32_t, record->frame);
    if (*idmap_slot(&builder->provisional, index, 0) == 0)
        return;
    struct profile_frame *frame =
        &g_array_index(builder->profile->frames, struct profile_frame, index);
    frame->image = builder->images->pdata[record->image];
    frame->file_offset = record->file_offset;
}

/* Call it only once every placement has been read. */
static void merge_provisional_frames(profile_builder *builder)
{
    if (builder->provisional.used == 0)
        return;
    idmap_clear(&builder->provisional);
    profile_merge_equal_frames(builder->profile);
    idmap_clear(&builder->arcs);
}

static generated_code *generated_code_of(profile_builder *builder, uint64_t image_number)
{
    struct profile_image *image = builder->images->pdata[image_number];
    return image->generated = image->generated ?: generated_code_new();
}

static void add_line(profile_builder *builder, struct session_line record)
{
    record.file = profile_keep(builder->profile, record.file);
    record.inlined = profile_keep(builder->profile, record.inlined);
    generated_code_add_line(generated_code_of(builder, record.image), &record);
}

static void add_stacks(profile_builder *builder, const struct session_stack *record)
{
    uint32_t index = g_array_index(builder->stack_indexes, uint32_t, record->parent);
    unsigned first = builder->stack_indexes->len;
    g_array_set_size(builder->stack_indexes, first + (unsigned)record->count);
    for (size_t i = 0; i < record->count; i++) {
        uint32_t frame = g_array_index(builder->frame_indexes, uint32_t, record->frames[i]);
        index = prefix_tree_child(&builder->profile->stacks, index, frame);
        g_array_index(builder->stack_indexes, uint32_t, first + i) = index;
    }
}

static struct profile_context context_of(const profile_builder *builder,
                                         const struct session_sample *sample, uint32_t interval)
{
    return (struct profile_context){
        .event = builder->events->pdata[sample->event],
        .thread = builder->threads->pdata[sample->thread],
        .cpu = (uint32_t)sample->cpu_plus_one - 1,
        .state = (enum session_state)sample->state,
        .interval = interval,
    };
}

static void count_sample(profile_builder *builder, const struct session_sample *record,
                         uint32_t interval)
{
    struct profile *profile = builder->profile;
    uint32_t stack = g_array_index(builder->stack_indexes, uint32_t, record->stack);
    uint32_t native_stack =
        record->native_stack >= SESSION_STACK_ROOTS
            ? g_array_index(builder->stack_indexes, uint32_t, record->native_stack)
            : 0;
    if (profile->frame_choice == FRAMES_NATIVE && native_stack != 0)
        stack = native_stack;
    struct profile_moment moment = {
        .time_ns = record->time_ns,
        .duration_ns = record->duration_ns,
        .amount = {.samples = record->count,
                   .weight = record->weight,
                   .variance = (float)record->error * (float)record->error},
    };
    moment.serial = tally_table_add(builder->tallies, context_of(builder, record, interval), stack,
                                    profile->keeps_other_choices ? native_stack : 0, moment);
    profile->loaded_samples += record->count;
    builder->recording->samples += record->count;
    sample_details_begin(&builder->details, moment.serial, record->weight);
    origins_note_sample(profile, moment.serial);
    origins_note_native_stack(profile, moment.serial, native_stack);

    if (profile->wait_parts != NULL && record->state != STATE_RUNNING) {
        struct profile_wait_part part = {
            .moment = moment, .wait_number = record->wait_number, .wait_ns = record->wait_ns};
        g_array_append_val(profile->wait_parts, part);
    }
}

static void add_sample(profile_builder *builder, const struct session_sample *record)
{
    struct profile *profile = builder->profile;
    sample_details_skip(&builder->details);
    if (record->state >= SESSION_STATES) {
        profile_warn(profile, "samples of a kind that this Opsis does not know were left out; "
                              "report with a newer one");
        origins_note_sample(profile, PROFILE_NO_ID);
    } else if (profile->intervals == NULL) {
        count_sample(builder, record, 0);
    } else {
        for (struct session_sample rest = *record, part; rest.count > 0;) {
            uint32_t interval = profile_take_interval(profile, builder->recording, &rest, &part);
            count_sample(builder, &part, interval);
        }
    }
}

static void add_allocation(profile_builder *builder, const struct session_allocation *record)
{
    const struct profile_thread *thread = builder->threads->pdata[record->thread];
    uint32_t stack = g_array_index(builder->stack_indexes, uint32_t, record->stack);
    origins_note_sample(builder->profile,
                        heap_builder_allocate(builder->heap, record, thread, stack));
    builder->profile->loaded_samples++;
    sample_details_skip(&builder->details);
}

static void add_wakeup(profile_builder *builder, const struct session_wakeup *record)
{
    struct profile *profile = builder->profile;
    if (profile->wakeups == NULL)
        return;
    struct profile_wakeup wakeup = {
        .recording = builder->recording,
        .wait_number = record->wait_number,
        .time_ns = record->time_ns + record->duration_ns,
        .stack = g_array_index(builder->stack_indexes, uint32_t, record->stack),
        .pid = (uint32_t)record->pid,
        .tid = (uint32_t)record->tid,
        .comm = profile_keep(profile, record->comm),
        .flags = record->flags,
    };
    g_array_append_val(profile->wakeups, wakeup);
}

static void add_branch(profile_builder *builder, const struct session_branch *record)
{
    sample_details_add_branch(
        &builder->details, g_array_index(builder->frame_indexes, uint32_t, record->from),
        g_array_index(builder->frame_indexes, uint32_t, record->to), record->prediction);
}

static void add_arc(profile_builder *builder, const struct session_arc *record)
{
    const struct profile_event *event = builder->events->pdata[record->event];
    struct session_sample like = {
        .event = record->event, .thread = record->thread, .cpu_plus_one = record->cpu_plus_one};
    struct profile_arc arc = {
        .context = tally_table_context(builder->tallies, context_of(builder, &like, 0)),
        .caller = g_array_index(builder->frame_indexes, uint32_t, record->caller),
        .callee = g_array_index(builder->frame_indexes, uint32_t, record->callee),
        .serial = builder->profile->serial_count,
        .amount = {.samples = record->count,
                   .weight = record->count * MAX(event->recorded.period, 1)},
    };
    uint32_t serial = profile_count_arc(builder->profile, &builder->arcs, arc);
    builder->profile->serial_count += serial == arc.serial;
    origins_note_sample(builder->profile, serial);
}

void profile_builder_read_lines_early(profile_builder *builder)
{
    builder->early = early_lines_new();
}

void profile_builder_plan_segment(profile_builder *builder, struct segment_plan plan)
{
    builder->plan = plan;
}

void profile_builder_begin_origin(profile_builder *builder, const char *session, const char *file,
                                  bool is_segment)
{
    origins_begin(builder->profile, session, file, is_segment, builder->plan.window);
}

static void add_note(profile_builder *builder, const struct session_note *record)
{
    struct profile *profile = builder->profile;
    struct profile_image *image = builder->images->pdata[record->image];
    const char *text = profile_keep(profile, record->text);

    if (image != NULL)
        image->problem = text;
    else if (g_hash_table_insert(builder->identities, g_strconcat("note ", text, NULL), profile))
        g_ptr_array_add(profile->notes, (char *)text);
}

void profile_builder_end_segment(profile_builder *builder, struct session_window span)
{
    session_window_widen(&builder->profile->span, span);
    struct profile_recording *recording = builder->recording;
    if (recording == NULL)
        return;

    struct session_window added = {
        .since_ns = MAX(span.since_ns, recording->span.until_ns),
        .until_ns = span.until_ns,
    };
    recording->covered_ns += session_window_overlap(added, recording->window);
    session_window_widen(&recording->span, span);
}

static void put(void *context, const struct session_record *record)
{
    profile_builder *builder = context;

    /* clang-format off */
    switch (record->type) {
    case SESSION_RUN:     begin_segment(builder, &record->run); break;
    case SESSION_EVENT:   add_event(builder, record->event); break;
    case SESSION_IMAGE:   add_image(builder, &record->image); break;
    case SESSION_LAYOUT:  add_layout(builder, &record->layout); break;
    case SESSION_SYMBOL:  add_symbol(builder, &record->symbol); break;
    case SESSION_PROCESS: add_process(builder, &record->process); break;
    case SESSION_PROGRAM: add_program(builder, &record->program); break;
    case SESSION_THREAD:  add_thread(builder, &record->thread); break;
    case SESSION_FRAME:   add_frame(builder, &record->frame); break;
    case SESSION_STACK:   add_stacks(builder, &record->stack); break;
    case SESSION_SAMPLE:  add_sample(builder, &record->sample); break;
    case SESSION_BRANCH:  add_branch(builder, &record->branch); break;
    case SESSION_ACCESS:  sample_details_add_access(&builder->details, &record->access); break;
    case SESSION_WAKEUP:  add_wakeup(builder, &record->wakeup); break;
    case SESSION_ARC:     add_arc(builder, &record->arc); break;
    case SESSION_NOTE:    add_note(builder, &record->note); break;
    case SESSION_LINE:    add_line(builder, record->line); break;
    /* clang-format on */
    case SESSION_ALLOCATION:
        add_allocation(builder, &record->allocation);
        break;
    case SESSION_RELEASE:
        heap_builder_release(builder->heap, &record->release);
        break;
    case SESSION_PLACEMENT:
        place_frame(builder, &record->placement);
        break;
    case SESSION_CODE:
        generated_code_add_bytes(generated_code_of(builder, record->code.image), &record->code);
        break;
    default:
        evidence_add(builder->profile, builder->recording, builder->events, builder->processes,
                     *record);
    }
}

struct session_sink profile_builder_sink(profile_builder *builder)
{
    return (struct session_sink){.put = put, .context = builder};
}

profile_builder *profile_builder_new(struct profile *profile)
{
    profile_builder *builder = g_new0(profile_builder, 1);
    builder->profile = profile;
    builder->plan.window = profile->window;
    sample_details_init(&builder->details, profile);
    builder->identities = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    builder->events = g_ptr_array_new();
    builder->images = g_ptr_array_new();
    builder->processes = g_ptr_array_new();
    builder->threads = g_ptr_array_new();
    builder->tallies = tally_table_new(profile);
    builder->frame_indexes = ARRAY_NEW(uint32_t);
    builder->stack_indexes = ARRAY_NEW(uint32_t);

    struct profile_process no_process = {
        .index = 0, .pid = PROFILE_NO_ID, .application = NULL, .command_line = ""};
    g_ptr_array_add(profile->processes, g_memdup2(&no_process, sizeof no_process));
    struct profile_thread no_thread = {
        .index = 0,
        .process = profile->processes->pdata[0],
        .tid = PROFILE_NO_ID,
        .comm = "",
        .cgroup = "",
    };
    builder->no_thread = g_memdup2(&no_thread, sizeof no_thread);
    g_ptr_array_add(profile->threads, builder->no_thread);
    return builder;
}

void profile_builder_settle(profile_builder *builder)
{
    struct profile *profile = builder->profile;
    for (unsigned i = 0; i < profile->images->len; i++) {
        struct profile_image *image = profile->images->pdata[i];
        symtab_seal(image->symbols);
        generated_code_seal(image->generated);
    }
    g_clear_pointer(&builder->heap, heap_builder_finish);
    merge_provisional_frames(builder);
    builder->is_settled = true;
}

void profile_builder_finish(profile_builder *builder)
{
    if (!builder->is_settled)
        profile_builder_settle(builder);
    profile_finish_weights(builder->profile);
    early_lines_finish(builder->early);

    g_hash_table_unref(builder->identities);
    idmap_clear(&builder->frames);
    idmap_clear(&builder->provisional);
    tally_table_free(builder->tallies);
    sample_details_clear(&builder->details);
    idmap_clear(&builder->arcs);
    g_ptr_array_unref(builder->events);
    g_ptr_array_unref(builder->images);
    g_ptr_array_unref(builder->processes);
    g_ptr_array_unref(builder->threads);
    g_array_unref(builder->frame_indexes);
    g_array_unref(builder->stack_indexes);
    g_free(builder);
}
