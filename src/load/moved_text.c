#include "load/moved_text.h"

#include "load/image_file.h"

struct recognition {
    struct mapped_file file;
    struct mapped_file *neighbours[MOVED_TEXT_NEIGHBOURS]; /* until the job has run */
    uint64_t start;
    size_t size;
    uint8_t excerpt[];
};

static void compare_with(struct recognition *job, const struct mapped_file *neighbour)
{
    struct mapped_code text;
    if (mapped_file_await_opening(neighbour, PATIENCE_FULL, &text) && text.image != NULL &&
        text.image->file != NULL &&
        image_file_has_code(text.image, job->start - text.base, job->excerpt, job->size)) {
        job->file.image = code_image_ref(text.image);
        job->file.base = text.base;
    }
}

static void run_recognition(void *data)
{
    struct recognition *job = data;
    for (size_t i = 0; i < MOVED_TEXT_NEIGHBOURS; i++) {
        if (job->file.image == NULL)
            compare_with(job, job->neighbours[i]);
        g_clear_pointer(&job->neighbours[i], mapped_file_unref);
    }
}

static void clear_recognition(void *data)
{
    mapped_file_clear(data);
}

struct mapped_file *moved_text_recognize(loader *owner,
                                         struct mapped_file *neighbours[MOVED_TEXT_NEIGHBOURS],
                                         uint64_t start, const uint8_t *excerpt, size_t size)
{
    bool is_blank = memcmp(excerpt, excerpt + 1, size - 1) == 0;
    if (is_blank)
        return NULL;

    struct recognition *job = load_job_new(sizeof *job + size, run_recognition, clear_recognition);
    for (size_t i = 0; i < MOVED_TEXT_NEIGHBOURS; i++)
        job->neighbours[i] = mapped_file_ref(neighbours[i]);
    job->start = start;
    job->size = size;
    memcpy(job->excerpt, excerpt, size);
    load_job_start(owner, &job->file.job);
    return &job->file;
}
