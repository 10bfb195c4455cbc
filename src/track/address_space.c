#include "track/address_space.h"

#include "base/array.h"

struct address_space {
    unsigned holders;
    GArray *mappings; /* disjoint, by address */
};

address_space *address_space_share(address_space *space)
{
    if (space != NULL)
        space->holders++;
    return space;
}

void address_space_release(address_space *space)
{
    if (space == NULL || --space->holders > 0)
        return;
    g_array_unref(space->mappings);
    g_free(space);
}

static GArray *own_mappings(address_space **space)
{
    address_space *shared = *space;
    if (shared == NULL || shared->holders > 1) {
        *space = g_new(address_space, 1);
        (*space)->holders = 1;
        (*space)->mappings = shared ? g_array_copy(shared->mappings) : ARRAY_NEW(struct mapping);
        address_space_release(shared);
    }
    return (*space)->mappings;
}

void address_space_map(address_space **space, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return;
    GArray *mappings = own_mappings(space);
    const struct mapping *old = (void *)mappings->data;

    /* The old mappings from `first` up to `last` overlap the new one. */
    size_t first = ARRAY_COUNT_AT_MOST(mappings, struct mapping, mapping.start);
    size_t last = ARRAY_COUNT_AT_MOST(mappings, struct mapping, mapping.end - 1);
    if (first > 0 && old[first - 1].end > mapping.start)
        first--;

    struct mapping pieces[3];
    unsigned count = 0;
    if (first < last && old[first].start < mapping.start) {
        pieces[count] = old[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < last && old[last - 1].end > mapping.end) {
        pieces[count] = old[last - 1];
        pieces[count].file_offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }

    g_array_remove_range(mappings, (unsigned)first, (unsigned)(last - first));
    g_array_insert_vals(mappings, (unsigned)first, pieces, count);
}

const struct mapping *address_space_list(const address_space *space, size_t *count)
{
    *count = space != NULL ? space->mappings->len : 0;
    return space != NULL ? (void *)space->mappings->data : NULL;
}

const struct mapping *address_space_find(const address_space *space, uint64_t runtime_address)
{
    if (space == NULL)
        return NULL;
    size_t count = ARRAY_COUNT_AT_MOST(space->mappings, struct mapping, runtime_address);
    const struct mapping *found =
        count > 0 ? &g_array_index(space->mappings, struct mapping, count - 1) : NULL;
    return found != NULL && runtime_address < found->end ? found : NULL;
}
