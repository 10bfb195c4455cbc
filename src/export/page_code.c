#include "export/page_code.h"

#include "annotate/excerpt.h"
#include "export/page_data.h"

#include <inttypes.h>

static json_t *files_of(const struct excerpt *excerpt)
{
    json_t *files = json_array();
    ARRAY_FOR_EACH (const struct excerpt_file, file, excerpt->files) {
        json_t *object = append_object(files), *lines = json_array();
        ARRAY_FOR_EACH (const struct excerpt_line, line, file->lines)
            json_array_append_new(lines,
                                  json_pack("[o,o]", number(line->number), text(line->text)));
        set(object, "path", printable(file->path));
        set(object, "lines", lines);
    }
    return files;
}

static json_t *instructions_of(const struct excerpt *excerpt)
{
    json_t *array = json_array();
    ARRAY_FOR_EACH (const struct excerpt_instruction, instruction, excerpt->instructions) {
        g_autofree char *address = g_strdup_printf("%" PRIx64, instruction->elf_address);
        json_array_append_new(array, json_pack("[s,o,i,b]", address, text(instruction->text),
                                               instruction->line, instruction->follows_gap));
    }
    return array;
}

/* Returns the samples of `slice` once for each frame that the page may show as their innermost. */
static profile_slice with_every_leaf(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    profile_slice all = profile_slice_narrow(slice, (struct slice_filter){0});
    SLICE_FOR_EACH (tally, slice) {
        struct profile_tally other = *tally;
        other.stack = tally->stack_without_internals;
        if (other.stack != 0 &&
            profile_stack_frame(profile, other.stack) != profile_stack_frame(profile, tally->stack))
            g_array_append_val((GArray *)all.tallies, other);
    }
    return all;
}

/* An excerpt has one frame for each line of a source, which stands for all the ways it was run. */
static void share_spots_of_lines(const struct profile *profile, uint32_t *spot_of_frame)
{
    g_auto(idmap) spots = {0};
    ARRAY_FOR_EACH (const struct profile_frame, frame, profile->frames) {
        uint32_t spot = spot_of_frame[profile_frame_index(frame)];
        if (spot != 0 && profile_image_is_source(frame->image))
            *idmap_slot(&spots, profile_frame_place(frame)->index, 0) = spot;
    }
    ARRAY_FOR_EACH (const struct profile_frame, frame, profile->frames) {
        if (profile_image_is_source(frame->image))
            spot_of_frame[profile_frame_index(frame)] =
                idmap_get(&spots, profile_frame_place(frame)->index, 0);
    }
}

uint32_t *page_code_write(const struct page_request *request, const page_tree *tree, json_t *head)
{
    g_auto(profile_slice) leaves = with_every_leaf(request->slice);
    g_autoptr(GArray) excerpts =
        excerpts_of_hottest(&leaves, request->has_code ? &request->search : NULL);
    uint32_t *spot_of_frame = g_new0(uint32_t, request->slice->profile->frames->len);
    json_t *listings = json_array(), *spots = json_array();

    ARRAY_FOR_EACH (const struct excerpt, excerpt, excerpts) {
        int index = (int)json_array_size(listings);
        json_t *object = append_object(listings);
        set(object, "label", number(page_tree_label_of(tree, excerpt->function)));
        set(object, "files", files_of(excerpt));
        set(object, "instructions", instructions_of(excerpt));
        set(object, "noSource", printable(excerpt->no_source ?: ""));
        set(object, "noAssembly", printable(excerpt->no_assembly ?: ""));

        ARRAY_FOR_EACH (const struct excerpt_address, address, excerpt->addresses) {
            json_array_append_new(spots,
                                  json_pack("[i,i,i]", index, address->instruction, address->line));
            spot_of_frame[profile_frame_index(address->frame)] = (uint32_t)json_array_size(spots);
        }
    }
    share_spots_of_lines(request->slice->profile, spot_of_frame);
    set(head, "listings", listings);
    set(head, "spots", spots);
    return spot_of_frame;
}
