#include "import/oprofile_session.h"

#include "base/file.h"
#include "import/oprofile_file.h"
#include "import/oprofile_image.h"
#include "import/oprofile_labels.h"

#include <inttypes.h>

struct source {
    const char *text; /* its path in the session */
    oprofile_path path;
    oprofile_file file;
    struct oprofile_image *application, *image, *callee;
};

struct importer {
    const char *session;
    struct oprofile_request request;
    const struct import_output *output;
    struct session_sink sink;
    const struct oprofile_cpu *cpu;
    GArray *sources;
    GHashTable *images, *events; /* by name */
    idmap processes, threads, frames;
    uint32_t image_count;
};

bool oprofile_session_exists(const char *session)
{
    g_autofree char *files = g_build_filename(session, "{root}", NULL);
    g_autofree char *kernel = g_build_filename(session, "{kern}", NULL);
    return g_file_test(files, G_FILE_TEST_IS_DIR) || g_file_test(kernel, G_FILE_TEST_IS_DIR);
}

static void clear_source(void *data)
{
    struct source *source = data;
    oprofile_path_clear(&source->path);
    oprofile_file_clear(&source->file);
}

static struct oprofile_image *image_at(struct importer *self, const struct oprofile_place *place)
{
    struct oprofile_image *image = oprofile_image_new(place, self->session);
    struct oprofile_image *known = g_hash_table_lookup(self->images, image->path);
    if (known != NULL)
        oprofile_image_free(image);
    else
        g_hash_table_insert(self->images, image->path, image);
    return known ?: image;
}

static void link_images(struct importer *self, struct source *source, const char *path)
{
    const uint64_t *header = source->file.header;
    struct oprofile_image *image = source->image = image_at(self, &source->path.image);
    source->application = image_at(self, &source->path.application);

    image->has_samples = true;
    image->is_kernel |= header[FIELD_IS_KERNEL] == 1;
    image->times_differ |= image->mtime_s != 0 && image->mtime_s != header[FIELD_MTIME];
    image->mtime_s = header[FIELD_MTIME];
    struct stat status;
    if (stat(path, &status) == 0)
        image->recorded_s = (uint64_t)status.st_mtim.tv_sec;

    if (source->path.callee.kind != PLACE_NONE) {
        source->callee = image_at(self, &source->path.callee);
        source->callee->has_samples = true;
        source->callee->is_kernel |= header[FIELD_CALLEE_IS_KERNEL] == 1;
    }
}

static void add_source(struct importer *self, const char *text)
{
    g_autofree char *path = g_build_filename(self->session, text, NULL);
    g_autoptr(GError) error = NULL;
    struct source source = {.text = text};

    if (oprofile_path_parse(&source.path, text) &&
        oprofile_file_read(&source.file, path, NULL, &error)) {
        link_images(self, &source, path);
        g_array_append_val(self->sources, source);
        return;
    }
    g_ptr_array_add(
        self->output->warnings,
        error != NULL
            ? g_strconcat(error->message, "; it is left out", NULL)
            : g_strconcat(path, " is not named like a sample file; it is left out", NULL));
    clear_source(&source);
}

static void write_run(struct importer *self)
{
    const uint64_t *header = g_array_index(self->sources, struct source, 0).file.header;
    self->cpu = oprofile_cpu(header[FIELD_VERSION], header[FIELD_CPU_TYPE]);
    double mhz;
    memcpy(&mhz, &header[FIELD_CPU_SPEED], sizeof mhz);

    g_autofree char *id = g_uuid_string_random();
    struct session_run run = {
        .id = id,
        .writer = header[FIELD_VERSION] == OPROFILE_VERSION_1 ? "OProfile 1" : "OProfile 0.9",
        .cpu_model = self->cpu->name,
        .cpu_id = self->cpu->id,
        .cpu_hz = mhz > 0 && mhz < 1e9 ? (uint64_t)(mhz * 1e6 + 0.5) : 0,
    };
    ARRAY_FOR_EACH (struct source, source, self->sources)
        run.flags |= (source->path.tgid != OPROFILE_ALL ? RUN_SEPARATE_THREADS : 0) |
                     (source->path.cpu != OPROFILE_ALL ? RUN_SEPARATE_CPUS : 0);
    SESSION_PUT(self->sink, SESSION_RUN, .run = run);
}

static uint32_t event_number(struct importer *self, const oprofile_path *path)
{
    g_autofree char *key =
        g_strdup_printf("%s.%" PRIu64 ".%" PRIu64, path->event, path->count, path->unit_mask);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(self->events, key));
    if (number != 0)
        return number;

    g_autofree char *description = oprofile_event_description(self->cpu, path->event);
    struct session_event event = {
        .name = path->event,
        .description = description,
        .unit_mask = path->unit_mask,
        .unit_mask_description = oprofile_mask_description(self->cpu, path->event, path->unit_mask),
        .period = path->count,
        .flags = EVENT_KERNEL | EVENT_USER | (path->count == 0 ? EVENT_TIMER_MODE : 0),
    };
    SESSION_PUT(self->sink, SESSION_EVENT, .event = event);
    number = g_hash_table_size(self->events) + 1;
    g_hash_table_insert(self->events, g_steal_pointer(&key), GUINT_TO_POINTER(number));
    return number;
}

static uint32_t image_number(struct importer *self, struct oprofile_image *image)
{
    if (image->number == 0)
        oprofile_image_define(image, ++self->image_count, &self->request);
    return image->number;
}

static uint32_t thread_number(struct importer *self, const struct source *source)
{
    uint32_t application = image_number(self, source->application);
    uint32_t *process = idmap_slot(&self->processes, source->path.tgid, application);
    if (*process == 0) {
        /* No time is known, but processes of one pid are told apart by theirs. */
        *process = (uint32_t)self->processes.used;
        SESSION_PUT(self->sink, SESSION_PROCESS,
                    .process = {.pid = source->path.tgid, .parent_pid = 0, .start_ns = *process});
        SESSION_PUT(
            self->sink, SESSION_PROGRAM,
            .program = {.process = *process, .application = application, .command_line = NULL});
    }

    uint32_t *thread = idmap_slot(&self->threads, source->path.tid, *process);
    if (*thread == 0) {
        *thread = (uint32_t)self->threads.used;
        g_autofree char *comm = g_path_get_basename(source->application->path);
        SESSION_PUT(
            self->sink, SESSION_THREAD,
            .thread = {.process = *process, .tid = source->path.tid, .comm = comm, .cgroup = NULL});
    }
    return *thread;
}

/* Each frame is also given a stack of its own, numbered in step with it. */
static uint32_t frame_number(struct importer *self, struct oprofile_image *image, uint64_t offset)
{
    uint32_t *frame = idmap_slot(&self->frames, offset, image_number(self, image));
    if (*frame == 0) {
        *frame = (uint32_t)self->frames.used;
        SESSION_PUT(self->sink, SESSION_FRAME,
                    .frame = {
                        .image = image->number,
                        .file_offset = offset,
                        .is_return = false,
                        .is_provisional = false,
                    });
        SESSION_PUT(self->sink, SESSION_STACK,
                    .stack = {.parent = STACK_FLAT, .frames = frame, .count = 1});
        oprofile_image_name(image, offset, self->sink);
    }
    return *frame;
}

static void write_counts(struct importer *self, const struct source *source)
{
    const oprofile_path *path = &source->path;
    uint32_t event = event_number(self, path), thread = thread_number(self, source);
    uint32_t cpu_plus_one = (uint32_t)path->cpu + 1;
    if (self->output->begin_file != NULL)
        self->output->begin_file(self->output->context, source->text);

    ARRAY_FOR_EACH (struct oprofile_count, entry, source->file.counts) {
        uint64_t offset = source->callee != NULL ? entry->key >> 32 : entry->key;
        uint32_t frame = frame_number(self, source->image, path->image.start + offset);
        if (source->callee == NULL) {
            SESSION_PUT(self->sink, SESSION_SAMPLE,
                        .sample = {
                            .event = event,
                            .stack = SESSION_STACK_ROOTS + frame - 1,
                            .count = entry->count,
                            .weight = entry->count * MAX(path->count, 1),
                            .thread = thread,
                            .cpu_plus_one = cpu_plus_one,
                        });
            continue;
        }
        uint32_t callee =
            frame_number(self, source->callee, path->callee.start + (uint32_t)entry->key);
        SESSION_PUT(self->sink, SESSION_ARC,
                    .arc = {
                        .event = event,
                        .caller = frame,
                        .callee = callee,
                        .count = entry->count,
                        .thread = thread,
                        .cpu_plus_one = cpu_plus_one,
                    });
    }
}

static uint64_t read_statistic(const struct importer *self, const char *text)
{
    g_autofree char *path = g_build_filename(self->session, text, NULL);
    g_autoptr(GBytes) digits = file_read_whole(path, 64, NULL, NULL);
    return digits != NULL ? g_ascii_strtoull(g_bytes_get_data(digits, NULL), NULL, 10) : 0;
}

/* Like OProfile, says nothing of a loss of up to one sample in 10,000. */
static void write_losses(const struct importer *self, GStrv files)
{
    uint64_t lost = 0;
    for (char **text = files; *text != NULL; text++) {
        if (g_str_has_prefix(*text, "stats/throttled/"))
            SESSION_PUT(self->sink, SESSION_LOSS,
                        .loss = {.kind = LOSS_THROTTLED, .count = 1, .time_ns = 0});
        else if (g_str_has_prefix(*text, "stats/lost_") ||
                 (g_str_has_prefix(*text, "stats/") && g_str_has_suffix(*text, "_lost_overflow")))
            lost += read_statistic(self, *text);
    }
    if (lost > read_statistic(self, "stats/total_samples") / 10000)
        SESSION_PUT(self->sink, SESSION_LOSS,
                    .loss = {.kind = LOSS_SAMPLES, .count = lost, .time_ns = 0});
}

bool oprofile_session_read(const char *session, const image_finder *finder, bool exact_symbols,
                           const struct import_output *output)
{
    g_auto(GStrv) files = file_list_tree(session);
    g_autoptr(GArray) sources = ARRAY_NEW(struct source);
    g_array_set_clear_func(sources, clear_source);
    g_autoptr(GHashTable) images =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, oprofile_image_free);
    g_autoptr(GHashTable) events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct importer self = {
        .session = session,
        .request = {.finder = finder, .exact_symbols = exact_symbols, .sink = output->sink},
        .output = output,
        .sink = output->sink,
        .sources = sources,
        .images = images,
        .events = events,
    };

    /* An image is defined once, and what is known of it is spread over its files. */
    for (char **text = files; *text != NULL; text++) {
        if (oprofile_path_is_for_samples(*text))
            add_source(&self, *text);
    }
    if (sources->len == 0)
        return false;

    write_run(&self);
    ARRAY_FOR_EACH (struct source, source, sources)
        write_counts(&self, source);
    write_losses(&self, files);

    idmap_clear(&self.processes);
    idmap_clear(&self.threads);
    idmap_clear(&self.frames);
    return true;
}
