#include "track/generated.h"

#include "base/idmap.h"
#include "base/timespan.h"
#include "track/generated_rules.h"

#include <inttypes.h>

/* A frame serves for a sixteenth of the time that its code has lasted, within these bounds. That is
 * the most that can lose its name to a change which the runtime is slow to tell of. */
#define SPAN_MIN_NS (50 * NS_PER_MS)
#define SPAN_MAX_NS (4 * NS_PER_SECOND)
enum { SPAN_SHARE = 16 };

struct provisional {
    struct code_frame frame;
    uint64_t first_ns, last_ns, expiry_ns;
    struct jit_piece expected; /* as known when it was made */
    struct jit_piece placed;
    uint64_t samples;
    bool is_fresh; /* it has had samples since it was last placed */
};

struct generated {
    scribe *book;
    uint32_t pid;
    jit_names *names;
    uint64_t polled_ns, settled_version;
    GPtrArray *images;
    idmap image_numbers; /* start and size -> 1 + index */
    generated_rules *rules;

    /* Of one segment: */
    uint32_t segment;
    GArray *frames; /* of provisional, for as long as their place may change */
    idmap newest;   /* address and is_return -> 1 + index */
    bool has_told_problem;
};

generated *generated_new(scribe *book, uint32_t pid, jit_names *names)
{
    generated *self = g_new(generated, 1);
    *self = (generated){book,
                        pid,
                        names,
                        .images = g_ptr_array_new_with_free_func(code_image_free),
                        .rules = generated_rules_new(),
                        .frames = ARRAY_NEW(struct provisional)};
    return self;
}

void generated_free(generated *self)
{
    scribe_forget_images(self->book);
    jit_names_unref(self->names);
    g_ptr_array_unref(self->images);
    idmap_clear(&self->image_numbers);
    generated_rules_free(self->rules);
    g_array_unref(self->frames);
    idmap_clear(&self->newest);
    g_free(self);
}

jit_names *generated_names(const generated *self)
{
    return self->names;
}

struct code_image *generated_image(generated *self, const struct mapping *mapping)
{
    uint32_t *number = idmap_slot(&self->image_numbers, mapping->start,
                                  (uint32_t)((mapping->end - mapping->start) >> 12));
    if (*number == 0) {
        g_autofree char *name = g_strdup_printf("anon (tgid:%u range:0x%" PRIx64 "-0x%" PRIx64 ")",
                                                self->pid, mapping->start, mapping->end - 1);
        g_ptr_array_add(self->images, code_image_new(IMAGE_ANONYMOUS, name));
        *number = self->images->len;
    }
    return self->images->pdata[*number - 1];
}

/* Samples come in batches, after the fact, so one poll serves for many. */
static struct jit_piece find(generated *self, uint64_t runtime_address, uint64_t time_ns)
{
    if (!jit_names_are_timed(self->names))
        return (struct jit_piece){0};
    if (time_ns > self->polled_ns) {
        self->polled_ns = MAX(clock_now_ns(CLOCK_MONOTONIC), time_ns);
        jit_names_poll(self->names, false);
    }
    return jit_names_find(self->names, runtime_address, time_ns);
}

const struct rule *generated_rule(generated *self, const struct unwind_arch *arch,
                                  uint64_t runtime_address, bool is_return, uint64_t time_ns)
{
    return generated_rules_find(self->rules, arch, find(self, runtime_address - is_return, time_ns),
                                runtime_address, is_return, time_ns);
}

void generated_add(generated *self, const struct task_event *event)
{
    if (event->type == TASK_JIT_MEMORY)
        generated_rules_set_memory(self->rules, event->jit.fd);
    else
        jit_names_add(self->names, event);
}

static void follow_scribe(generated *self)
{
    if (self->segment == scribe_segment(self->book))
        return;
    self->segment = scribe_segment(self->book);
    g_array_set_size(self->frames, 0);
    idmap_clear(&self->newest);
    self->has_told_problem = false;
}

static uint64_t expiry_of(const generated *self, struct jit_piece piece, uint64_t time_ns)
{
    if (!jit_names_are_timed(self->names))
        return UINT64_MAX;
    uint64_t age_ns = piece.source != NULL ? time_ns - MIN(jit_piece_loaded_ns(piece), time_ns) : 0;
    return time_ns + CLAMP(age_ns / SPAN_SHARE, SPAN_MIN_NS, SPAN_MAX_NS);
}

void generated_number_frame(generated *self, struct code_frame *frame, uint64_t time_ns,
                            uint64_t samples)
{
    follow_scribe(self);
    struct jit_piece piece = find(self, frame->file_offset - frame->is_return, time_ns);
    uint32_t *newest = idmap_slot(&self->newest, frame->file_offset, frame->is_return);
    struct provisional *entry =
        *newest != 0 ? &g_array_index(self->frames, struct provisional, *newest - 1) : NULL;

    bool predates_dump =
        entry != NULL && entry->expiry_ns == UINT64_MAX && jit_names_are_timed(self->names);
    if (entry == NULL || predates_dump || time_ns >= entry->expiry_ns ||
        !jit_pieces_equal(entry->expected, piece)) {
        struct provisional made = {*frame, time_ns, time_ns, expiry_of(self, piece, time_ns),
                                   .expected = piece};
        made.frame.number = scribe_provisional_frame(self->book, frame);
        *newest = g_array_append_val(self->frames, made)->len;
        entry = &g_array_index(self->frames, struct provisional, *newest - 1);
    }
    entry->first_ns = MIN(entry->first_ns, time_ns);
    entry->last_ns = MAX(entry->last_ns, time_ns);
    entry->samples += samples;
    entry->is_fresh = true;
    frame->number = entry->frame.number;
}

uint64_t generated_unplaced(const generated *self)
{
    uint64_t samples = 0;
    ARRAY_FOR_EACH (struct provisional, entry, self->frames)
        samples += entry->placed.source == NULL ? entry->samples : 0;
    return samples;
}

static void place(generated *self, struct provisional *entry)
{
    struct code_frame frame = entry->frame;
    uint64_t address = frame.file_offset - frame.is_return;
    struct jit_piece piece = jit_names_find(self->names, address, entry->first_ns);
    if (!jit_pieces_equal(piece, jit_names_find(self->names, address, entry->last_ns)))
        piece = (struct jit_piece){0};

    entry->is_fresh = false;
    if (jit_pieces_equal(piece, entry->placed))
        return;
    if (piece.source != NULL)
        jit_piece_place(piece, self->book, &frame);
    entry->placed = piece;
    struct session_placement placement = {frame.number, scribe_image(self->book, frame.image),
                                          frame.file_offset};
    scribe_put(self->book, &(struct session_record){SESSION_PLACEMENT, .placement = placement}, 0);
}

/* Those that have expired, and that nothing can move any more. */
static void drop_finished(generated *self)
{
    uint64_t complete_ns = jit_names_complete_ns(self->names);
    struct provisional *all = (void *)self->frames->data;
    unsigned kept = 0;
    if (self->frames->len == 0 || complete_ns == 0)
        return;

    idmap_clear(&self->newest);
    for (unsigned i = 0; i < self->frames->len; i++) {
        if (all[i].expiry_ns >= complete_ns) {
            all[kept++] = all[i];
            *idmap_slot(&self->newest, all[i].frame.file_offset, all[i].frame.is_return) = kept;
        }
    }
    g_array_set_size(self->frames, kept);
}

void generated_settle(generated *self, bool is_final)
{
    follow_scribe(self);
    if (self->frames->len == 0)
        return;

    uint64_t version = jit_names_poll(self->names, is_final);
    ARRAY_FOR_EACH (struct provisional, entry, self->frames) {
        if (entry->is_fresh || version != self->settled_version)
            place(self, entry);
    }
    if (version != self->settled_version)
        drop_finished(self);
    self->settled_version = version;

    const char *problem = jit_names_problem(self->names);
    if (problem != NULL && !self->has_told_problem && (is_final || jit_names_exist(self->names)))
        scribe_put(self->book, &(struct session_record){SESSION_NOTE, .note = {.text = problem}},
                   strlen(problem));
    self->has_told_problem |= problem != NULL && jit_names_exist(self->names);
}
