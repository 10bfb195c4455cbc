/* What the nodes of the page's call tree are called. Each label has a number; the root's is 0.
 *
 * A comparison gives one label to the functions of its two profiles that opreport --diff pairs. */
#pragma once

#include "export/page_data.h"
#include "profile/dictionary.h"

typedef struct page_labels page_labels;

/* Borrows both slices. `base` may be NULL. */
page_labels *page_labels_new(const profile_slice *slice, const profile_slice *base);
void page_labels_free(page_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(page_labels, page_labels_free)

/* The dictionary of either profile, which the locations below must be from. An image whose lines
 * only the later profile has keeps its inlined functions there. */
dictionary *page_labels_dictionary(const page_labels *labels, const struct profile *profile);

/* For a node that is no function. `name` must outlive the labels. */
uint32_t page_labels_group(page_labels *labels, const char *name, enum code_kind kind);

/* For the function whose machine code a frame of either profile is. */
uint32_t page_labels_function(page_labels *labels, const struct profile_frame *frame);

/* For one of the first `inlined_count` lines of a location. */
uint32_t page_labels_inlined(page_labels *labels, const struct dictionary_location *location,
                             unsigned index);

/* Sets "labels" and "images". No label may be asked for after this. */
void page_labels_write(const page_labels *labels, json_t *head);
