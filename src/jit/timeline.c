/* A hold is a rectangle of addresses and times, and no two overlap. Those that last are kept in
 * order of address, which answers nearly every question.
 *
 * One that has ended is filed under its pivot: the roundest address in it, the one with the most
 * trailing zero bits. Holds with one pivot share an address, so they never share a time, and one
 * search by time finds the only candidate. And an address can lie in a hold only if it agrees with
 * the pivot in all bits above the pivot's lowest one, so there is one pivot to try for each bit. */
#include "jit/timeline.h"

#include "base/array.h"

struct hold {
    uint64_t start, end;
    uint64_t from, until;
    uint32_t holder;
};

struct timeline {
    GTree *lasting, *ended; /* the keys are holds */
    uint64_t pivot_bits;    /* the lowest bit of each pivot in `ended` */
};

/* It is that of the addresses plus one, since 0 has no lowest bit. */
static uint64_t pivot_of(const struct hold *hold)
{
    int bit = 63 - __builtin_clzll(hold->start ^ hold->end);
    return hold->end >> bit << bit;
}

static int compare_ends(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const struct hold *a = left, *b = right;
    return COMPARE(a->end, b->end);
}

static int compare_ended(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const struct hold *a = left, *b = right;
    return COMPARE(pivot_of(a), pivot_of(b)) ?: COMPARE(a->until, b->until);
}

timeline *timeline_new(void)
{
    timeline *self = g_new0(timeline, 1);
    self->lasting = g_tree_new_full(compare_ends, NULL, g_free, NULL);
    self->ended = g_tree_new_full(compare_ended, NULL, g_free, NULL);
    return self;
}

void timeline_free(timeline *self)
{
    if (self == NULL)
        return;
    g_tree_unref(self->lasting);
    g_tree_unref(self->ended);
    g_free(self);
}

static struct hold *first_after(GTree *tree, struct hold key)
{
    GTreeNode *node = g_tree_upper_bound(tree, &key);
    return node != NULL ? g_tree_node_key(node) : NULL;
}

static struct hold *first_lasting(const timeline *self, uint64_t address)
{
    return first_after(self->lasting, (struct hold){.end = address});
}

static void begin_hold(timeline *self, struct timeline_range range, uint64_t time)
{
    struct hold hold = {
        .start = range.start,
        .end = range.end,
        .from = time,
        .until = UINT64_MAX,
        .holder = range.holder,
    };
    if (range.start < range.end)
        g_tree_insert(self->lasting, g_memdup2(&hold, sizeof hold), NULL);
}

static void end_hold(timeline *self, struct hold *hold, uint64_t time)
{
    if (time <= hold->from) {
        g_tree_remove(self->lasting, hold);
        return;
    }
    g_tree_steal(self->lasting, hold);
    hold->until = time;
    g_tree_insert(self->ended, hold, NULL);
    self->pivot_bits |= pivot_of(hold) & -pivot_of(hold);
}

void timeline_give(timeline *self, struct timeline_range range, uint64_t time)
{
    if (range.start >= range.end)
        return;
    for (struct hold *hold; (hold = first_lasting(self, range.start)) && hold->start < range.end;) {
        struct hold old = *hold;
        end_hold(self, hold, time);
        begin_hold(
            self,
            (struct timeline_range){.start = old.start, .end = range.start, .holder = old.holder},
            time);
        begin_hold(
            self, (struct timeline_range){.start = range.end, .end = old.end, .holder = old.holder},
            time);
    }
    begin_hold(self, range, time);
}

void timeline_release(timeline *self, uint64_t address, uint32_t holder, uint64_t time)
{
    struct hold *hold = first_lasting(self, address);
    if (hold != NULL && hold->start <= address && hold->holder == holder)
        end_hold(self, hold, time);
}

size_t timeline_size(const timeline *self)
{
    return (size_t)g_tree_nnodes(self->lasting) + (size_t)g_tree_nnodes(self->ended);
}

static bool covers(const struct hold *hold, uint64_t address, uint64_t time)
{
    return hold != NULL && hold->start <= address && address < hold->end && hold->from <= time &&
           (time < hold->until || hold->until == UINT64_MAX);
}

uint32_t timeline_holder(const timeline *self, uint64_t address, uint64_t time)
{
    const struct hold *hold = first_lasting(self, address);
    for (uint64_t bits = self->pivot_bits; !covers(hold, address, time); bits &= bits - 1) {
        if (bits == 0)
            return 0;
        uint64_t bit = bits & -bits, pivot = ((address + 1) & -bit) | bit;
        hold = first_after(self->ended,
                           (struct hold){.start = pivot - 1, .end = pivot, .until = time});
    }
    return hold->holder;
}

bool timeline_next(const timeline *self, uint64_t address, struct timeline_range *range)
{
    const struct hold *hold = first_lasting(self, address);
    if (hold != NULL)
        *range =
            (struct timeline_range){.start = hold->start, .end = hold->end, .holder = hold->holder};
    return hold != NULL;
}
