#include "track/mapper.h"

#include "load/moved_text.h"

/* Finds the files that are mapped at the start of `mapping`, just below it and just above it.
 * Returns whether there is any. */
static bool find_neighbours(const address_space *space, const struct task_mapping *mapping,
                            struct mapped_file *files[MOVED_TEXT_NEIGHBOURS])
{
    uint64_t start = mapping->runtime_address;
    const uint64_t places[MOVED_TEXT_NEIGHBOURS] = {start, start - 1, start + mapping->size};
    bool has_any = false;
    for (size_t i = 0; i < MOVED_TEXT_NEIGHBOURS; i++) {
        const struct mapping *neighbour = address_space_find(space, places[i]);
        bool is_file = neighbour != NULL && !mapped_file_is_anonymous(neighbour->file);
        files[i] = is_file ? neighbour->file : NULL;
        has_any |= is_file;
    }
    return has_any;
}

bool mapper_may_be_moved_text(const address_space *space, const struct task_mapping *mapping)
{
    struct mapped_file *neighbours[MOVED_TEXT_NEIGHBOURS];
    return find_neighbours(space, mapping, neighbours);
}

struct mapping mapper_describe(const struct mapper *self, const address_space *space,
                               const struct task_event *event)
{
    const struct task_mapping *told = &event->mapping;
    struct file_claim claim = task_event_claim(event);
    struct mapping mapping = {.start = claim.start, .end = claim.end, .since_ns = event->time_ns};
    struct mapped_file *neighbours[MOVED_TEXT_NEIGHBOURS];

    if (!file_claim_is_anonymous(claim.path)) {
        mapping.file = image_pool_map(self->images, &claim, told->contents, told->contents_size);
        mapping.runtime = runtime_detect(claim.path);
    } else if (told->contents != NULL && find_neighbours(space, told, neighbours)) {
        mapping.file = moved_text_recognize(self->loader, neighbours, claim.start, told->contents,
                                            told->contents_size);
    }
    g_free(claim.path);
    return mapping;
}

jit_files *mapper_jit_files(const struct mapper *self, struct process *process)
{
    if (process->state.jit == NULL)
        process_change(process)->jit = jit_files_new(self->loader, NULL, 0);
    return process->state.jit;
}

static uint64_t claimed_base(const struct mapping *mapping)
{
    return mapping->file != NULL ? mapping->file->claimed_base : 0;
}

/* The kernel tells of a mapping again whenever its protection changes. Such a repeat keeps the time
 * of the `former` mapping, which may be NULL, and does not count as replacing it. */
static void compare_with_former(const struct mapping *former, struct mapping *added)
{
    if (former == NULL)
        return;
    bool is_same = mapped_files_agree(former->file, added->file) &&
                   claimed_base(former) == claimed_base(added);
    added->is_replacement = !is_same || former->is_replacement;
    if (is_same && former->start <= added->start && former->end >= added->end)
        added->since_ns = former->since_ns;
}

/* Exec maps the program before its interpreter, so the first file is the application. */
bool mapper_add(const struct mapper *self, struct process *process, struct mapping mapping)
{
    struct process_state *state = process_change(process);
    compare_with_former(address_space_find(state->space, mapping.start)
                            ?: address_space_find(state->space, mapping.end - 1),
                        &mapping);
    if (mapping.file != NULL) {
        state->file_count++;
        mapping.file_number = state->file_count;
    }
    address_space_map(&state->space, &mapping);

    const struct code_image *claimed = mapping.file != NULL ? mapping.file->stand_in : NULL;
    if (mapping.runtime != NULL)
        state->runtime = mapping.runtime;
    if (mapping.runtime != NULL || claimed == NULL ||
        file_claim_may_be_anonymous(claimed->path, claimed->build_id.hex[0] != '\0'))
        mapper_jit_files(self, process);

    if (state->application != NULL || claimed == NULL || claimed->kind != IMAGE_FILE)
        return false;
    state->application = mapped_file_ref(mapping.file);
    return true;
}
