/* A space is a treap: a search tree by address, which random priorities keep shallow. That also
 * bounds the recursion here. A change copies the nodes on its path, and shares the rest. */
#include "track/address_space.h"

/* NOLINTBEGIN(misc-no-recursion) */

struct address_space {
    struct mapping mapping;
    address_space *left, *right;
    refcount references;
    uint32_t priority; /* at least that of any node below */

    /* The highest `file_number` and `since_ns` of this node and those below it: */
    uint32_t newest_file;
    uint64_t latest_ns;
};

address_space *address_space_ref(address_space *space)
{
    if (space != NULL)
        refcount_take(&space->references);
    return space;
}

void address_space_unref(address_space *space)
{
    if (space == NULL || !refcount_drop(&space->references))
        return;
    address_space_unref(space->left);
    address_space_unref(space->right);
    mapped_file_unref(space->mapping.file);
    g_free(space);
}

static uint32_t newest_file_of(const address_space *node)
{
    return node != NULL ? node->newest_file : 0;
}

uint64_t address_space_latest_ns(const address_space *space)
{
    return space != NULL ? space->latest_ns : 0;
}

/* Call it whenever a node's children have been set. */
static void update_maxima(address_space *node)
{
    uint32_t file_below = MAX(newest_file_of(node->left), newest_file_of(node->right));
    uint64_t below_ns =
        MAX(address_space_latest_ns(node->left), address_space_latest_ns(node->right));
    node->newest_file = MAX(node->mapping.file_number, file_below);
    node->latest_ns = MAX(node->mapping.since_ns, below_ns);
}

/* Takes over `left` and `right`. */
static address_space *new_node(const struct mapping *mapping, uint32_t priority,
                               address_space *left, address_space *right)
{
    address_space *node = g_new(address_space, 1);
    *node = (address_space){
        .mapping = *mapping, .left = left, .right = right, .references = 1, .priority = priority};
    update_maxima(node);
    mapped_file_ref(mapping->file);
    return node;
}

/* Returns a space with the mappings that end at or below `address`. */
static address_space *below(const address_space *node, uint64_t address)
{
    while (node != NULL && node->mapping.end > address)
        node = node->left;
    return node != NULL ? new_node(&node->mapping, node->priority, address_space_ref(node->left),
                                   below(node->right, address))
                        : NULL;
}

/* Returns a space with the mappings that start at or above `address`. */
static address_space *above(const address_space *node, uint64_t address)
{
    while (node != NULL && node->mapping.start < address)
        node = node->right;
    return node != NULL ? new_node(&node->mapping, node->priority, above(node->left, address),
                                   address_space_ref(node->right))
                        : NULL;
}

/* Takes over `node`, and returns one like it that nothing else refers to. */
static address_space *make_sole(address_space *node)
{
    if (refcount_is_sole(&node->references))
        return node;
    address_space *copy = new_node(&node->mapping, node->priority, address_space_ref(node->left),
                                   address_space_ref(node->right));
    address_space_unref(node);
    return copy;
}

/* Takes over both. All of `low` lies below all of `high`. */
static address_space *join(address_space *low, address_space *high)
{
    if (low == NULL || high == NULL)
        return low != NULL ? low : high;
    if (low->priority >= high->priority) {
        low = make_sole(low);
        low->right = join(low->right, high);
        update_maxima(low);
        return low;
    }
    high = make_sole(high);
    high->left = join(low, high->left);
    update_maxima(high);
    return high;
}

const struct mapping *address_space_next_newer(const address_space *space, uint64_t runtime_address,
                                               uint32_t file_number)
{
    if (newest_file_of(space) <= file_number)
        return NULL;
    if (space->mapping.end > runtime_address) {
        const struct mapping *lower =
            address_space_next_newer(space->left, runtime_address, file_number);
        if (lower != NULL)
            return lower;
        if (space->mapping.file_number > file_number)
            return &space->mapping;
    }
    return address_space_next_newer(space->right, runtime_address, file_number);
}

/* NOLINTEND(misc-no-recursion) */

/* Takes over `space`, and adds above it the part of `mapping` from `start` up to `end`. */
static address_space *append(address_space *space, struct mapping mapping, uint64_t start,
                             uint64_t end)
{
    mapping.start = start;
    mapping.end = end;
    return start < end ? join(space, new_node(&mapping, g_random_int(), NULL, NULL)) : space;
}

void address_space_map(address_space **space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return;
    g_autoptr(address_space) old = *space;
    const struct mapping *first = address_space_find(old, mapping->start);
    const struct mapping *last = address_space_find(old, mapping->end - 1);

    address_space *built = below(old, mapping->start);
    if (first != NULL)
        built = append(built, *first, first->start, mapping->start);
    built = append(built, *mapping, mapping->start, mapping->end);
    if (last != NULL)
        built = append(built, *last, mapping->end, last->end);
    *space = join(built, above(old, mapping->end));
}

const struct mapping *address_space_next(const address_space *space, uint64_t runtime_address)
{
    const struct mapping *next = NULL;
    while (space != NULL) {
        if (space->mapping.end <= runtime_address) {
            space = space->right;
            continue;
        }
        next = &space->mapping;
        if (next->start <= runtime_address)
            break;
        space = space->left;
    }
    return next;
}

const struct mapping *address_space_find(const address_space *space, uint64_t runtime_address)
{
    const struct mapping *next = address_space_next(space, runtime_address);
    return next != NULL && next->start <= runtime_address ? next : NULL;
}
