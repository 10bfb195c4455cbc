/* The few of the kernel's types that a BPF program reads, as BTF of their own.
 *
 * To find where a field is in the running kernel, libbpf copies and indexes all of the kernel's
 * BTF, and searches its 150,000 types once for each struct. That is about half the cost of loading
 * the driver. This makes one pass, and leaves libbpf a few dozen types to search. */
#pragma once

#include <bpf/btf.h>
#include <stddef.h>

/* Returns each struct in `kernel` that is named like one in `program`, with only the members that
 * are named like one in `program`. Sizes and offsets are the kernel's. `kernel` is `size` bytes of
 * BTF in this machine's byte order, aligned to 4, and no pointer into it is kept.
 *
 * The caller frees the result with btf__free(). It is NULL if `kernel` is malformed, or has a kind
 * of type that is newer than this code. */
struct btf *btf_subset_new(const void *kernel, size_t size, const struct btf *program);
