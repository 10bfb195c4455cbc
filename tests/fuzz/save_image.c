/* save_image FILE COMMAND... starts a busy program in a language whose frames are read, stops it
 * now and then, and saves a memory image with a sample from each stop. It prints their frames.
 *
 * The image gets each page that the runtime's support reads. The linker sends that support's calls
 * of runtime/memory.h through this file, which shows which bytes of those pages matter. */
#include "image_player.h"

#include "../unit/direct_table.h"
#include "base/file.h"
#include "base/timespan.h"
#include "record/procfs.h"
#include "runtime/access.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { SAMPLES = 48, STOPS_MAX = 2000, NATIVES_MAX = 512, STACK_SIZE_MAX = 64 << 10 };

/* The CPU time between stops grows by this much, so that samples come from a program that is
 * starting as well as from one that is warm. */
#define STRIDE_NS (4 * NS_PER_MS)

struct opened_file {
    binary *code;
    unwind_table *rules;
};

struct mapping {
    uint64_t start, end, file_offset;
    const struct opened_file *file; /* or NULL */
    bool is_copy;                   /* of a part of the runtime's file */
};

struct saver {
    uint32_t pid;
    int memory_fd;
    GHashTable *files; /* path -> opened_file, or NULL if it is no ELF file */
    GArray *mappings;  /* that are executable */
    struct memory_image *image;
    const struct opened_file *runtime_file;
    uint64_t bias;

    /* Of the sample at hand: */
    runtime_process *process;
    runtime_memory *memory;
    struct walker_host host;
    uint64_t frame_pointers[NATIVES_MAX];
};

/* Noting what is read. */

static struct image_layer *recording; /* or NULL */

static bool note_read(uint64_t address, size_t size, bool is_read)
{
    struct image_span span = {.address = address, .size = size};
    if (recording != NULL && is_read && size > 0)
        g_array_append_val(recording->spans, span);
    return is_read;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define DECLARE_WRAPPER(name) typeof(name) __real_##name, __wrap_##name
#define WRAP_READ(name)                                                                   \
    DECLARE_WRAPPER(name);                                                                \
    bool __wrap_##name(runtime_memory *self, uint64_t address, void *buffer, size_t size) \
    {                                                                                     \
        return note_read(address, size, __real_##name(self, address, buffer, size));      \
    }

WRAP_READ(runtime_memory_read)
WRAP_READ(runtime_memory_read_stable)
WRAP_READ(runtime_memory_read_now)

DECLARE_WRAPPER(runtime_memory_uint);
uint64_t __wrap_runtime_memory_uint(runtime_memory *self, uint64_t address, unsigned size)
{
    note_read(address, size, true);
    return __real_runtime_memory_uint(self, address, size);
}

DECLARE_WRAPPER(runtime_memory_string);
bool __wrap_runtime_memory_string(runtime_memory *self, uint64_t address, size_t length_max,
                                  GString *text)
{
    bool is_read = __real_runtime_memory_string(self, address, length_max, text);
    return note_read(address, text->len + 1, is_read);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool read_child(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct saver *self = context;
    if (!file_read_at(self->memory_fd, buffer, size, address))
        return false;
    uint8_t bytes[IMAGE_PAGE_SIZE];
    for (uint64_t page = address - address % sizeof bytes;
         recording != NULL && page < address + size; page += sizeof bytes) {
        if (file_read_at(self->memory_fd, bytes, sizeof bytes, page))
            image_layer_write(recording, page, bytes, sizeof bytes);
    }
    return true;
}

static struct memory_source new_source(struct saver *self)
{
    static uint64_t count;
    return (struct memory_source){.read = read_child, .context = self, .id = ++count};
}

/* Drops the spans that are repeated, or whose first page is not there. */
static void tidy_spans(struct image_layer *layer)
{
    array_sort_by_first_word(layer->spans);
    struct image_span *spans = (void *)layer->spans->data;
    unsigned count = 0;
    ARRAY_FOR_EACH (struct image_span, span, layer->spans) {
        bool is_repeated = count > 0 && spans[count - 1].address == span->address;
        if (!is_repeated && image_layer_read(layer, span->address, &(uint8_t){0}, 1))
            spans[count++] = *span;
    }
    g_array_set_size(layer->spans, count);
}

/* The child's files. */

static void close_file(void *data)
{
    struct opened_file *file = data;
    if (file == NULL)
        return;
    unwind_table_free(file->rules);
    binary_free(file->code);
    g_free(file);
}

static const struct opened_file *open_file(struct saver *self, const char *path)
{
    if (g_hash_table_contains(self->files, path))
        return g_hash_table_lookup(self->files, path);
    elf_file *elf = path[0] == '/' ? elf_file_open(path, NULL) : NULL;
    struct opened_file *file = NULL;
    if (elf != NULL) {
        file = g_new(struct opened_file, 1);
        file->code = binary_new(elf, path);
        file->rules = direct_table_new(file->code);
    }
    g_hash_table_insert(self->files, g_strdup(path), file);
    return file;
}

static const GArray *layout_of(const struct mapping *mapping)
{
    return elf_file_facts(binary_file(mapping->file->code))->layout;
}

static bool find_elf_address(const struct mapping *mapping, uint64_t address, uint64_t *elf_address)
{
    return mapping->file != NULL &&
           layout_to_address(layout_of(mapping), address - mapping->start + mapping->file_offset,
                             elf_address);
}

/* Starts the image, if the mapping has the start of a runtime's code. */
static void look_for_runtime(struct saver *self, const struct mapping *mapping)
{
    const struct code_segment *first = (const void *)layout_of(mapping)->data;
    uint64_t start = mapping->start - mapping->file_offset + first->file_offset;
    if (start < mapping->start || start >= mapping->end)
        return;
    struct runtime_exports *exports = runtime_exports_read(binary_file(mapping->file->code));
    if (exports == NULL)
        return;

    self->runtime_file = mapping->file;
    self->bias = start - first->elf_address;
    self->image = memory_image_new(exports->runtime);
    ARRAY_FOR_EACH (struct runtime_export, symbol, exports->symbols)
        memory_image_export(self->image, symbol->name, symbol->elf_address + self->bias,
                            symbol->size);
    runtime_exports_free(exports);
}

static void add_mapping(void *context, struct task_event *event)
{
    struct saver *self = context;
    if (event->type != TASK_MAP)
        return;
    struct mapping mapping = {
        .start = event->mapping.runtime_address,
        .end = event->mapping.runtime_address + event->mapping.size,
        .file_offset = event->mapping.file_offset,
        .file = open_file(self, event->text),
    };
    if (self->image == NULL && mapping.file != NULL)
        look_for_runtime(self, &mapping);
    g_array_append_val(self->mappings, mapping);
}

static void read_mappings(struct saver *self)
{
    g_array_set_size(self->mappings, 0);
    procfs_describe(self->pid, 0, add_mapping, self);
    if (self->image == NULL)
        return;

    g_array_set_size(self->image->files, 0);
    ARRAY_FOR_EACH (struct mapping, mapping, self->mappings) {
        uint64_t elf_address;
        mapping->is_copy = mapping->file == self->runtime_file &&
                           find_elf_address(mapping, mapping->start, &elf_address) &&
                           elf_address + self->bias != mapping->start;
        struct image_span span = {.address = mapping->start, .size = mapping->end - mapping->start};
        if (mapping->file != NULL && !mapping->is_copy)
            g_array_append_val(self->image->files, span);
    }
}

/* Samples. */

static struct unwind_code locate(void *context, uint64_t address)
{
    const struct saver *self = context;
    ARRAY_FOR_EACH (struct mapping, mapping, self->mappings) {
        if (address < mapping->start || address >= mapping->end)
            continue;
        struct unwind_code code = {.region = mapping};
        code.is_owned = runtime_attachment_owns(runtime_process_attachment(self->process), address,
                                                mapping->file != NULL && !mapping->is_copy);
        code.is_generated = code.is_owned || mapping->file == NULL;
        if (find_elf_address(mapping, address, &code.elf_address))
            code.table = mapping->file->rules;
        return code;
    }
    return (struct unwind_code){0};
}

static enum unwind_crossing cross(const struct unwind_request *request,
                                  struct unwind_crossed *crossed)
{
    struct saver *self = request->context;
    const struct runtime_attachment *attachment = runtime_process_attachment(self->process);
    self->frame_pointers[crossed->index] = crossed->registers->values[request->arch->fp_column];
    return walker_host_step(&self->host, attachment->runtime->reader, attachment->layout.words,
                            request, crossed);
}

/* The thread is stopped already, and is traced only for this. */
static bool read_registers(pid_t tid, struct unwind_registers *registers)
{
    /* Where x86-64's kernel has each DWARF column. On arm64 they are in order. */
    static const uint8_t x86_slots[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    uint64_t slots[UNWIND_COLUMNS_MAX];
    struct iovec buffer = {.iov_base = slots, .iov_len = sizeof slots};
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
        return false;
    bool is_read = waitpid(tid, NULL, __WALL) == tid &&
                   ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &buffer) == 0;
    ptrace(PTRACE_DETACH, tid, NULL, NULL);

    size_t count = WALKER_IS_ARM64 ? unwind_arch_arm64.column_count : sizeof x86_slots;
    for (unsigned column = 0; is_read && column < count; column++)
        registers_set(registers, column, slots[WALKER_IS_ARM64 ? column : x86_slots[column]]);
    return is_read;
}

/* Fills in the sample's native frames and its stack. */
static void unwind_sample(struct saver *self, struct image_sample *sample)
{
    static uint8_t stack[STACK_SIZE_MAX];
    static struct unwind_frame frames[NATIVES_MAX];
    const struct unwind_arch *arch = unwind_arch_native();
    uint64_t sp = sample->thread.registers.values[arch->sp_column];
    ssize_t stack_size = pread(self->memory_fd, stack, sizeof stack, (off_t)sp);
    struct unwind_request request = {
        .arch = arch,
        .registers = sample->thread.registers,
        .stack = stack,
        .stack_size = (size_t)MAX(stack_size, 0),
        .locate = locate,
        .cross = cross,
        .context = self,
    };
    enum unwind_end end;
    memset(self->frame_pointers, 0, sizeof self->frame_pointers);
    size_t count = unwind_walk(&request, frames, NATIVES_MAX, &end);
    for (size_t i = 0; i < count; i++) {
        struct image_native native = {
            .address = frames[i].runtime_address,
            .sp = frames[i].sp,
            .fp = self->frame_pointers[i],
            .is_return = frames[i].is_return,
        };
        g_array_append_val(sample->natives, native);
    }
    sample->thread.stack_size = MIN(request.stack_size, frames[count - 1].sp - sp + RED_ZONE);
    image_layer_write(&sample->memory, sp, stack, (size_t)sample->thread.stack_size);
}

/* Names the sample's frames. Returns whether it has any but stubs. */
static bool name_sample(struct saver *self, const struct image_sample *sample)
{
    g_autoptr(GArray) natives = ARRAY_NEW(struct runtime_native);
    ARRAY_FOR_EACH (struct image_native, native, sample->natives) {
        struct runtime_native added = {
            .runtime_address = native->address,
            .sp = native->sp,
            .is_return = native->is_return != 0,
            .is_owned = locate(self, native->address - native->is_return).is_owned,
        };
        g_array_append_val(natives, added);
    }
    struct runtime_sample named = {
        .natives = (const void *)natives->data,
        .native_count = natives->len,
        .notes = self->host.notes,
        .note_count = 0,
    };

    /* Without notes a runtime has more to search, and the image is to have that too. */
    g_autoptr(GArray) frames = ARRAY_NEW(struct runtime_frame);
    if (self->image->samples->len % 4 == 0)
        runtime_process_name(self->process, self->memory, &named, frames);
    named.note_count = self->host.note_count;
    runtime_process_name(self->process, self->memory, &named, frames);
    ARRAY_FOR_EACH (struct runtime_frame, frame, frames) {
        if (frame->execution != EXECUTION_STUB)
            return true;
    }
    return false;
}

/* It is attached anew for each sample, so that no cache keeps a page out of the sample. */
static bool attach(struct saver *self)
{
    runtime_process_unref(self->process);
    runtime_quota *quota = runtime_quota_new(SIZE_MAX);
    self->process = runtime_process_new(self->pid, quota);
    runtime_quota_unref(quota);
    runtime_process_found_in(self->process, self->image->exports, 0, "/runtime", new_source(self));
    recording = self->image->samples->len == 0 ? &self->image->memory : NULL;
    bool is_attached = runtime_process_attach(self->process, self->memory, 0);
    recording = NULL;

    enum runtime_lack refusal = runtime_process_refusal(self->process);
    if (refusal != LACKS_NOTHING)
        g_error("%s", runtime_process_explain(self->process, refusal).cause);
    return is_attached;
}

/* Returns whether the thread had frames of the language, and so has been added. */
static bool add_sample(struct saver *self, uint32_t tid)
{
    struct image_sample *sample = memory_image_add_sample(self->image);
    sample->thread.tid = tid;
    bool has_frames = false;
    if (read_registers((pid_t)tid, &sample->thread.registers)) {
        recording = &sample->memory;
        runtime_memory_begin(self->memory, new_source(self), 0);
        walker_host_begin(&self->host, self->memory);
        unwind_sample(self, sample);
        if (runtime_attachment_captures(runtime_process_attachment(self->process))) {
            struct thread_storage storage = access_thread_storage(self->memory, tid);
            sample->thread.thread_pointer = storage.thread_pointer;
            sample->thread.tid_address = storage.tid_address;
            image_begin_capture(&self->host, &sample->thread);
            runtime_process_capture(self->process, &self->host, tid,
                                    g_array_index(sample->natives, struct image_native, 0).sp);
        }
        has_frames = name_sample(self, sample);
        recording = NULL;
    }
    tidy_spans(&sample->memory);
    if (!has_frames)
        g_ptr_array_remove(self->image->samples, sample);
    return has_frames;
}

static void sample_stopped_child(struct saver *self)
{
    read_mappings(self);
    if (self->image == NULL || !attach(self))
        return;
    g_autoptr(GArray) tids = procfs_threads(self->pid);
    ARRAY_FOR_EACH (uint32_t, tid, tids) {
        if (add_sample(self, *tid))
            return;
    }
}

static unsigned count_samples(const struct saver *self)
{
    return self->image != NULL ? self->image->samples->len : 0;
}

static void run_and_stop(const struct saver *self)
{
    enum { POLL_US = 1000, POLLS_MAX = 5000 };
    uint64_t until_ns = procfs_cpu_ns(self->pid) + (count_samples(self) + 1) * STRIDE_NS;
    kill((pid_t)self->pid, SIGCONT);
    for (unsigned i = 0; i < POLLS_MAX && procfs_cpu_ns(self->pid) < until_ns; i++)
        g_usleep(POLL_US);

    int status;
    kill((pid_t)self->pid, SIGSTOP);
    if (waitpid((pid_t)self->pid, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
        g_error("the command ended too soon");
}

/* Every input attaches, and some runtimes search megabytes for that. So this takes out the pages
 * without which the frames stay the same: first in long runs, and in the end one by one. */
static void drop_needless_pages(struct memory_image *image, const char *frames)
{
    GHashTable *kept = image->memory.pages;
    for (unsigned run = g_hash_table_size(kept) / 2; run > 0; run /= 2) {
        g_autoptr(GArray) addresses = ARRAY_NEW(uint64_t);
        g_autoptr(GList) pages = g_hash_table_get_keys(kept);
        for (const GList *page = pages; page != NULL; page = page->next)
            g_array_append_vals(addresses, page->data, 1);
        array_sort_by_first_word(addresses);

        for (unsigned first = 0; first < addresses->len; first += run) {
            g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func(g_free);
            for (unsigned i = first; i < MIN(first + run, addresses->len); i++) {
                void *page = g_hash_table_lookup(kept, &g_array_index(addresses, uint64_t, i));
                g_hash_table_steal(kept, page);
                g_ptr_array_add(taken, page);
            }
            g_autofree char *frames_without = image_describe(image);
            while (!g_str_equal(frames_without, frames) && taken->len > 0)
                g_hash_table_add(kept, g_ptr_array_steal_index_fast(taken, 0));
        }
    }
    tidy_spans(&image->memory);
}

static void die_with_parent(G_GNUC_UNUSED void *context)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int main(int argc, char **argv)
{
    static struct saver saver;
    g_autoptr(GError) error = NULL;
    GPid child;
    if (argc < 3)
        g_error("usage: save_image FILE COMMAND...");
    if (!g_spawn_async(NULL, argv + 2, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                           G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_STDOUT_TO_DEV_NULL,
                       die_with_parent, NULL, &child, &error))
        g_error("%s", error->message);

    saver.pid = (uint32_t)child;
    saver.files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_file);
    saver.mappings = ARRAY_NEW(struct mapping);
    saver.memory = runtime_memory_new();
    for (unsigned i = 0; i < STOPS_MAX && count_samples(&saver) < SAMPLES; i++) {
        run_and_stop(&saver);
        saver.memory_fd = procfs_open_memory(saver.pid);
        sample_stopped_child(&saver);
        file_close(&saver.memory_fd);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (count_samples(&saver) == 0)
        g_error("%s never had frames that could be read", argv[2]);

    g_autofree char *frames = image_describe(saver.image);
    drop_needless_pages(saver.image, frames);
    memory_image_save(saver.image, argv[1]);
    fputs(frames, stdout);
    return 0;
}
