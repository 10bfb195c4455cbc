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

static json_t *describe_spot(size_t listing, const struct excerpt_address *address)
{
    json_t *lines = json_array();
    ARRAY_FOR_EACH (const int, line, address->lines)
        json_array_append_new(lines, json_integer(*line));
    return json_pack("[o,i,o]", number(listing), address->instruction, lines);
}

/* A line of a source has a frame for each of the ways in which it was run, and they share a spot.
 */
static uint32_t spot_key(const struct profile_frame *frame)
{
    return profile_image_is_source(frame->image) ? profile_frame_place(frame)->index
                                                 : profile_frame_index(frame);
}

uint32_t *page_code_write(const struct page_request *request, page_labels *labels, json_t *head)
{
    /* A comparison may hide the lines of an image, but a listing is of the later profile alone. */
    const struct profile *profile = request->slice->profile;
    g_autoptr(GArray) excerpts =
        excerpts_of_hottest(&profile->selected, request->has_code ? &request->search : NULL);
    uint32_t *spot_of_frame = g_new0(uint32_t, profile->frames->len);
    json_t *listings = json_array(), *spots = json_array();
    g_auto(idmap) spot_numbers = {0};

    ARRAY_FOR_EACH (const struct excerpt, excerpt, excerpts) {
        size_t index = json_array_size(listings);
        const struct profile_frame *frame =
            g_array_index(excerpt->addresses, struct excerpt_address, 0).frame;
        json_t *object = append_object(listings);
        set(object, "label", number(page_labels_function(labels, frame)));
        set(object, "files", files_of(excerpt));
        set(object, "instructions", instructions_of(excerpt));
        set(object, "noSource", printable(excerpt->no_source ?: ""));
        set(object, "noAssembly", printable(excerpt->no_assembly ?: ""));

        ARRAY_FOR_EACH (const struct excerpt_address, address, excerpt->addresses) {
            uint32_t *spot = idmap_slot(&spot_numbers, index, spot_key(address->frame));
            if (*spot == 0) {
                json_array_append_new(spots, describe_spot(index, address));
                *spot = (uint32_t)json_array_size(spots);
            }
            spot_of_frame[profile_frame_index(address->frame)] = *spot;
        }
    }
    set(head, "listings", listings);
    set(head, "spots", spots);
    return spot_of_frame;
}
