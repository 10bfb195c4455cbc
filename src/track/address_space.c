#include "track/address_space.h"

#include "base/array.h"

/* mmap(2) hands out falling addresses and /proc lists rising ones, so there is room at both ends.
 */
struct address_space {
    unsigned holders;
    struct mapping *mappings; /* disjoint, by address; within `room` */
    size_t count, capacity;
    struct mapping room[];
};

/* One mapping in the middle of another makes three. */
enum { GROWTH_MAX = 2 };

address_space *address_space_share(address_space *space)
{
    if (space != NULL)
        space->holders++;
    return space;
}

void address_space_release(address_space *space)
{
    if (space != NULL && --space->holders == 0)
        g_free(space);
}

static bool has_room(const address_space *space)
{
    size_t before = (size_t)(space->mappings - space->room);
    return MIN(before, space->capacity - space->count - before) >= GROWTH_MAX;
}

/* Returns `*space`, which then has no other holder. */
static address_space *make_room(address_space **space)
{
    if (*space != NULL && (*space)->holders == 1 && has_room(*space))
        return *space;

    size_t count;
    const struct mapping *mappings = address_space_list(*space, &count);
    size_t margin = count / 2 + GROWTH_MAX, capacity = count + 2 * margin;
    address_space *own = g_malloc(sizeof *own + capacity * sizeof *mappings);
    *own = (address_space){1, own->room + margin, count, capacity};
    if (count > 0)
        memcpy(own->mappings, mappings, count * sizeof *mappings);
    address_space_release(*space);
    return *space = own;
}

void address_space_map(address_space **space, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return;
    address_space *own = make_room(space);
    struct mapping *old = own->mappings;

    /* The old mappings from `first` up to `last` overlap the new one. */
    size_t first = count_at_most(old, own->count, sizeof *old, mapping.start);
    size_t last = count_at_most(old, own->count, sizeof *old, mapping.end - 1);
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

    if (first < own->count - last)
        own->mappings = memmove(old + last - count - first, old, first * sizeof *old);
    else
        memmove(old + first + count, old + last, (own->count - last) * sizeof *old);
    memcpy(own->mappings + first, pieces, count * sizeof *old);
    own->count += count - (last - first);
}

const struct mapping *address_space_list(const address_space *space, size_t *count)
{
    *count = space != NULL ? space->count : 0;
    return space != NULL ? space->mappings : NULL;
}

const struct mapping *address_space_find(const address_space *space, uint64_t runtime_address)
{
    if (space == NULL)
        return NULL;
    size_t count =
        count_at_most(space->mappings, space->count, sizeof *space->mappings, runtime_address);
    const struct mapping *found = count > 0 ? &space->mappings[count - 1] : NULL;
    return found != NULL && runtime_address < found->end ? found : NULL;
}
