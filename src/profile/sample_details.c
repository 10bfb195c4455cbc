#include "profile/sample_details.h"

void sample_details_init(struct sample_details *self, struct profile *profile)
{
    *self = (struct sample_details){.profile = profile, .serial = PROFILE_NO_ID};
}

void sample_details_clear(struct sample_details *self)
{
    idmap_clear(&self->branches);
    idmap_clear(&self->ranges);
}

void sample_details_begin(struct sample_details *self, uint32_t serial, uint64_t weight)
{
    self->serial = serial;
    self->weight = weight;
    self->newer_branch = PROFILE_NO_ID;
}

void sample_details_skip(struct sample_details *self)
{
    self->serial = PROFILE_NO_ID;
}

/* The code from the target of one branch to the source of the next ran once, without a jump. */
static void add_range(struct sample_details *self, uint32_t first, uint32_t last)
{
    GArray *ranges = self->profile->ranges;
    struct profile_range blank = {.serial = self->serial, .first = first, .last = last};
    uint32_t index =
        idmap_intern(&self->ranges, idmap_pair(first, last), self->serial, ranges, &blank);
    g_array_index(ranges, struct profile_range, index).count++;
}

void sample_details_add_branch(struct sample_details *self, uint32_t from, uint32_t to,
                               uint64_t prediction)
{
    GArray *branches = self->profile->branches;
    if (branches == NULL || self->serial == PROFILE_NO_ID)
        return;
    struct profile_branch blank = {.serial = self->serial, .from = from, .to = to};
    uint32_t index =
        idmap_intern(&self->branches, idmap_pair(from, to), self->serial, branches, &blank);
    struct profile_branch *branch = &g_array_index(branches, struct profile_branch, index);
    branch->taken++;
    branch->predicted += prediction == PREDICTION_RIGHT;
    branch->mispredicted += prediction == PREDICTION_WRONG;

    if (self->profile->ranges != NULL && self->newer_branch != PROFILE_NO_ID)
        add_range(self, to, self->newer_branch);
    self->newer_branch = from;
}

void sample_details_add_access(struct sample_details *self, const struct session_access *record)
{
    struct profile_access access = {
        .serial = self->serial, .weight = self->weight, .access = *record};
    if (self->profile->accesses != NULL && self->serial != PROFILE_NO_ID)
        g_array_append_val(self->profile->accesses, access);
}
