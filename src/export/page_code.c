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

uint32_t *page_code_write(const struct page_request *request, const page_tree *tree, json_t *head)
{
    g_autoptr(GArray) excerpts =
        excerpts_of_hottest(request->slice, request->has_code ? &request->search : NULL);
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
    set(head, "listings", listings);
    set(head, "spots", spots);
    return spot_of_frame;
}
