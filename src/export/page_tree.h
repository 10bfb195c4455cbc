/* The page's call tree: stacks merged by function, inlined ones included, under the names of their
 * processes. A stack without callers hangs under its image instead.
 *
 * A tally that has a `stack_without_internals` is in the tree twice, and the page shows one or the
 * other.
 *
 * A comparison puts both profiles into one tree, pairs their functions as opreport --diff does, and
 * leaves out the processes, whose names may differ. */
#pragma once

#include "export/page_data.h"
#include "profile/slice.h"

typedef struct page_tree page_tree;

/* Borrows both slices. `base` may be NULL. */
page_tree *page_tree_new(const profile_slice *slice, const profile_slice *base);
void page_tree_free(page_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(page_tree, page_tree_free)

/* Nodes are numbered in preorder, from 0 for the root. `slice` is either of the two, and has
 * the tally. With `hides_internals`, the tally must have a `stack_without_internals`. */
uint32_t page_tree_node_of(const page_tree *tree, const profile_slice *slice,
                           const struct profile_tally *tally, bool hides_internals);

/* The number that the page knows a function by, if it is in some stack of the later profile. */
uint32_t page_tree_label_of(const page_tree *tree, const struct profile_function *function);

/* The name that the tree gives to a process of the later profile. */
const char *page_tree_process_name(const page_tree *tree, const struct profile_process *process);

/* Sets "labels", "images" and "nodeCount", and adds these columns:
 *   levels     for each node, how far its parent lies above the node before it;
 *   ranks      for each node, which it has of the labels seen so far under its parent's label,
 *              counted from 1, or 0 for another;
 *   novelties  for each of those others, the label.
 * A function has few callees, so this compresses to a few bits a node. */
void page_tree_write(const page_tree *tree, page_data *data);
