#include "profile/line_reading.h"

#include "base/cores.h"
#include "profile/binaries.h"

struct lookup {
    uint64_t elf_address;
    bool *may_have_inlined;
};

/* All that one thread touches. */
struct job {
    binary *code;
    GArray *lookups;
};

static void run_job(void *data, void *unused)
{
    (void)unused;
    const struct job *job = data;
    line_table *lines = binary_lines(job->code);
    if (lines == NULL)
        return;
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    ARRAY_FOR_EACH (struct lookup, lookup, job->lookups) {
        line_table_lookup(lines, lookup->elf_address, g_array_set_size(places, 0));
        *lookup->may_have_inlined = places->len > 1;
    }
}

static void plan(struct job *jobs, const profile_slice *slice, const struct profile_frame *frame,
                 struct lookup lookup)
{
    const struct profile_image *image = frame->image;
    struct job *job = &jobs[image->index];
    if (image->layout->len == 0 || profile_slice_hides_lines(slice, image) ||
        profile_image_description(image) == NULL)
        return;

    job->code = profile_image_description(image);
    job->lookups = g_array_append_val(job->lookups ?: ARRAY_NEW(struct lookup), lookup);
}

void profile_keep_frames_with_inlined(const profile_slice *slice, bool *is_wanted)
{
    const struct profile *profile = slice->profile;
    if (profile->server != NULL) /* it takes one request at a time */
        return;

    g_autofree struct job *jobs = g_new0(struct job, profile->images->len);
    for (uint32_t i = 0; i < profile->frames->len; i++) {
        const struct profile_frame *frame = profile_frame_at(profile, i);
        if (is_wanted[i])
            plan(jobs, slice, frame,
                 (struct lookup){.elf_address = profile_frame_address(frame),
                                 .may_have_inlined = &is_wanted[i]});
    }

    profile->progress("reading", "source lines");
    GThreadPool *pool = g_thread_pool_new(run_job, NULL, (int)cores_usable(), FALSE, NULL);
    for (unsigned i = 0; i < profile->images->len; i++) {
        if (jobs[i].code != NULL)
            g_thread_pool_push(pool, &jobs[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    for (unsigned i = 0; i < profile->images->len; i++)
        g_clear_pointer(&jobs[i].lookups, g_array_unref);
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
    profile_keep_frames_with_inlined(slice, is_wanted);
}
