#include "track/scribe.h"

#include "base/prefix_tree.h"
#include "base/timespan.h"

/* About 60 MB of tables, and well below what a reader accepts. */
enum { SEGMENT_DEFINITIONS = SESSION_RECORDS_MAX / 8, SEGMENT_TEXT_BYTES = 64 << 20 };

/* What is known within one segment. */
struct segment {
    struct session_sink sink;
    idmap images;   /* serial -> number */
    idmap problems; /* serial -> 1 once noted */
    idmap symbols;  /* start and serial -> 1 once written */
    idmap frames;   /* offset, serial and is_return -> number */
    prefix_tree stacks;
    size_t last_depth; /* of the stack in `last` */
    uint32_t processes, threads, frame_count;
    size_t text_bytes;
};

struct scribe {
    struct segment segment;
    uint32_t segment_count, serials;

    /* The previous stack, outermost first. The next one usually starts alike. */
    enum session_stack_root last_root;
    struct code_frame last[SESSION_DEPTH_MAX];
    uint32_t last_frames[SESSION_DEPTH_MAX], last_stacks[SESSION_DEPTH_MAX];
};

scribe *scribe_new(void)
{
    return g_new0(scribe, 1);
}

static void clear_segment(struct segment *segment)
{
    idmap_clear(&segment->images);
    idmap_clear(&segment->problems);
    idmap_clear(&segment->symbols);
    idmap_clear(&segment->frames);
    prefix_tree_clear(&segment->stacks);
}

void scribe_free(scribe *self)
{
    if (self != NULL)
        clear_segment(&self->segment);
    g_free(self);
}

void scribe_begin_segment(scribe *self, struct session_sink sink)
{
    clear_segment(&self->segment);
    self->segment = (struct segment){sink, .stacks = prefix_tree_make(SESSION_STACK_ROOTS)};
    self->segment_count++;
}

bool scribe_is_full(const scribe *self)
{
    const struct segment *segment = &self->segment;
    return segment->stacks.nodes->len + segment->threads > SEGMENT_DEFINITIONS ||
           segment->text_bytes > SEGMENT_TEXT_BYTES;
}

void scribe_forget_images(scribe *self)
{
    self->segment.last_depth = 0;
}

static uint32_t serial_of(scribe *self, struct code_image *image)
{
    if (image->serial == 0)
        image->serial = ++self->serials;
    return image->serial;
}

static void define_image(struct segment *segment, const struct code_image *image, uint32_t number)
{
    struct session_image record = {image->kind, image->path, .build_id = image->build_id.hex,
                                   .checksum = image->tag};
    uint32_t checksum;
    if (image->binary != NULL && image->build_id.hex[0] == '\0' &&
        elf_file_checksum(binary_file(image->binary), &checksum)) {
        const struct stat *status = &elf_file_facts(binary_file(image->binary))->status;
        record.size = (uint64_t)status->st_size;
        record.mtime_ns = timespec_to_ns(status->st_mtim);
        record.checksum = checksum;
    }
    SESSION_PUT(segment->sink, SESSION_IMAGE, .image = record);
    segment->text_bytes += strlen(image->path);

    if (image->layout == NULL)
        return;
    ARRAY_FOR_EACH (struct code_segment, part, image->layout)
        SESSION_PUT(segment->sink, SESSION_LAYOUT,
                    .layout = {number, part->file_offset, part->elf_address, part->size});
}

uint32_t scribe_image(scribe *self, struct code_image *image)
{
    struct segment *segment = &self->segment;
    uint32_t *number = idmap_slot(&segment->images, serial_of(self, image), 0);
    if (*number == 0) {
        *number = (uint32_t)segment->images.used;
        define_image(segment, image, *number);
    }
    return *number;
}

void scribe_update_process(scribe *self, const struct process *process)
{
    if (process->mark.segment != self->segment_count)
        return;
    uint32_t application = process->application ? scribe_image(self, process->application) : 0;
    SESSION_PUT(self->segment.sink, SESSION_PROGRAM,
                .program = {process->mark.number, application, process->command_line});
    self->segment.text_bytes += strlen(process->command_line ?: "");
}

uint32_t scribe_thread(scribe *self, struct thread *thread, const char *cgroup)
{
    struct segment *segment = &self->segment;
    struct process *process = thread->process;

    if (process->mark.segment != self->segment_count) {
        process->mark = (struct scribe_mark){self->segment_count, ++segment->processes};
        SESSION_PUT(segment->sink, SESSION_PROCESS,
                    .process = {process->pid, process->parent_pid, process->start_ns});
        scribe_update_process(self, process);
    }
    if (thread->mark.segment != self->segment_count) {
        thread->mark = (struct scribe_mark){self->segment_count, ++segment->threads};
        SESSION_PUT(segment->sink, SESSION_THREAD,
                    .thread = {process->mark.number, thread->tid, thread->comm, cgroup});
        segment->text_bytes += strlen(cgroup);
    }
    return thread->mark.number;
}

static void name_aliases(struct segment *segment, const struct code_image *image,
                         const struct symbol *function, uint32_t number)
{
    g_autoptr(GPtrArray) aliases =
        image->binary != NULL ? binary_aliases_at_offset(image->binary, function->start) : NULL;
    for (unsigned i = 0; aliases != NULL && i < aliases->len; i++) {
        SESSION_PUT(segment->sink, SESSION_SYMBOL,
                    .symbol = {number, function->start, function->size, aliases->pdata[i]});
        segment->text_bytes += strlen(aliases->pdata[i]);
    }
}

static void name_frame(struct segment *segment, const struct code_frame *frame, uint32_t number)
{
    struct code_image *image = frame->image;
    struct symbol function;

    if (code_image_function_at(image, frame->file_offset - frame->is_return, &function)) {
        if (idmap_add(&segment->symbols, function.start, image->serial)) {
            SESSION_PUT(segment->sink, SESSION_SYMBOL,
                        .symbol = {number, function.start, function.size, function.name});
            segment->text_bytes += strlen(function.name);
            name_aliases(segment, image, &function, number);
        }
        return;
    }

    const char *problem = code_image_problem(image);
    if (problem != NULL && idmap_add(&segment->problems, image->serial, 0))
        SESSION_PUT(segment->sink, SESSION_NOTE, .note = {number, problem});
}

static uint32_t frame_number(scribe *self, const struct code_frame *frame)
{
    struct segment *segment = &self->segment;
    uint32_t *number = idmap_slot(&segment->frames, frame->file_offset,
                                  serial_of(self, frame->image) << 1 | frame->is_return);
    if (*number == 0) {
        *number = ++segment->frame_count;
        uint32_t image = scribe_image(self, frame->image);
        SESSION_PUT(segment->sink, SESSION_FRAME,
                    .frame = {image, frame->file_offset, frame->is_return, false});
        name_frame(segment, frame, image);
    }
    return *number;
}

uint32_t scribe_provisional_frame(scribe *self, const struct code_frame *frame)
{
    uint32_t image = scribe_image(self, frame->image);
    SESSION_PUT(self->segment.sink, SESSION_FRAME,
                .frame = {image, frame->file_offset, frame->is_return, true});
    return ++self->segment.frame_count;
}

uint32_t scribe_segment(const scribe *self)
{
    return self->segment_count;
}

bool scribe_is_first(scribe *self, struct code_image *image, uint64_t key)
{
    return idmap_add(&self->segment.symbols, key, serial_of(self, image));
}

void scribe_put(scribe *self, const struct session_record *record, size_t text_bytes)
{
    enum { RECORD_BYTES = 16 };
    self->segment.sink.put(self->segment.sink.context, record);
    self->segment.text_bytes += RECORD_BYTES + text_bytes;
}

static bool frames_equal(const struct code_frame *a, const struct code_frame *b)
{
    return a->file_offset == b->file_offset && a->image == b->image &&
           a->is_return == b->is_return && a->number == b->number;
}

uint32_t scribe_stack(scribe *self, enum session_stack_root root, const struct code_frame *frames,
                      size_t count)
{
    struct segment *segment = &self->segment;
    const struct code_frame *outermost = &frames[count - 1];
    size_t depth = 0, comparable = root == self->last_root ? MIN(count, segment->last_depth) : 0;
    while (depth < comparable && frames_equal(outermost - depth, &self->last[depth]))
        depth++;

    uint32_t first_new = segment->stacks.nodes->len;
    uint32_t stack = depth > 0 ? self->last_stacks[depth - 1] : root;
    for (; depth < count; depth++) {
        self->last[depth] = *(outermost - depth);
        self->last_frames[depth] =
            self->last[depth].number ?: frame_number(self, &self->last[depth]);
        stack = prefix_tree_child(&segment->stacks, stack, self->last_frames[depth]);
        self->last_stacks[depth] = stack;
    }
    self->last_root = root;
    segment->last_depth = count;

    /* Once one stack is new, so are all within it, and one record defines them together. */
    size_t added = segment->stacks.nodes->len - first_new;
    if (added > 0)
        SESSION_PUT(segment->sink, SESSION_STACK,
                    .stack = {prefix_tree_node(&segment->stacks, first_new).parent,
                              &self->last_frames[count - added], added});
    return stack;
}
