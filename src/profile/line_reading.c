#include "profile/line_reading.h"

#include "base/cores.h"
#include "profile/binaries.h"

/* All that one thread touches. */
struct job {
    binary *code;
    GArray *addresses;
};

static void run_job(void *data, void *unused)
{
    (void)unused;
    const struct job *job = data;
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    line_table *lines = binary_lines(job->code);
    for (unsigned i = 0; lines != NULL && i < job->addresses->len; i++)
        line_table_lookup(lines, g_array_index(job->addresses, uint64_t, i), places);
}

static void plan(struct job *jobs, const profile_slice *slice, const struct profile_frame *frame)
{
    const struct profile_image *image = frame->image;
    struct job *job = &jobs[image->index];
    if (image->layout->len == 0 || profile_slice_hides_lines(slice, image) ||
        profile_image_description(image) == NULL)
        return;

    uint64_t elf_address = profile_frame_address(frame);
    job->code = profile_image_description(image);
    job->addresses = g_array_append_val(job->addresses ?: ARRAY_NEW(uint64_t), elf_address);
}

void profile_read_lines_of_frames(const profile_slice *slice, const bool *is_wanted)
{
    const struct profile *profile = slice->profile;
    if (profile->server != NULL) /* it takes one request at a time */
        return;

    g_autofree struct job *jobs = g_new0(struct job, profile->images->len);
    for (uint32_t i = 0; i < profile->frames->len; i++) {
        if (is_wanted[i])
            plan(jobs, slice, profile_frame_at(profile, i));
    }

    profile->progress("reading", "source lines");
    GThreadPool *pool = g_thread_pool_new(run_job, NULL, (int)cores_usable(), FALSE, NULL);
    for (unsigned i = 0; i < profile->images->len; i++) {
        if (jobs[i].code != NULL)
            g_thread_pool_push(pool, &jobs[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    for (unsigned i = 0; i < profile->images->len; i++)
        g_clear_pointer(&jobs[i].addresses, g_array_unref);
}

static bool *find_innermost_frames(const profile_slice *slice)
{
    bool *is_innermost = g_new0(bool, slice->profile->frames->len);
    SLICE_FOR_EACH (tally, slice)
        is_innermost[prefix_tree_node(&slice->profile->stacks, tally->stack).label] = true;
    return is_innermost;
}

void profile_read_lines_ahead(const profile_slice *slice, bool has_callers)
{
    g_autofree bool *is_wanted =
        has_callers ? profile_frames_in_stacks(slice) : find_innermost_frames(slice);
    profile_read_lines_of_frames(slice, is_wanted);
}
