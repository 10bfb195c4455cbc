/* Who held each address at each time. Changes come in order of time, and each change or question
 * takes amortised logarithmic time however the ranges overlap. Holders are numbers above 0. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct timeline timeline;

/* The addresses from `start` up to `end`. */
struct timeline_range {
    uint64_t start, end;
    uint32_t holder;
};

timeline *timeline_new(void);
void timeline_free(timeline *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(timeline, timeline_free)

/* Gives a range to its holder from `time` on. Others keep what lies outside it. */
void timeline_give(timeline *self, struct timeline_range range, uint64_t time);

/* Ends the hold of `holder` on the unbroken range that it has at `address`, if it has one. */
void timeline_release(timeline *self, uint64_t address, uint32_t holder, uint64_t time);

/* How many unbroken ranges it remembers. Each takes some 100 bytes. */
size_t timeline_size(const timeline *self);

/* Returns the holder, or 0. */
uint32_t timeline_holder(const timeline *self, uint64_t address, uint64_t time);

/* Finds the first range that is held now and ends above `address`. */
bool timeline_next(const timeline *self, uint64_t address, struct timeline_range *range);
