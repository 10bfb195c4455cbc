/* Asks the running kernel for the name of one address. Having it print all of /proc/kallsyms costs
 * as much as recording several seconds of stacks, and few of its symbols are ever sampled. */
#pragma once

#include "image/kallsyms.h"

struct kernel_lookup {
    /* Returns 0 for a name that is unknown, or whose address is hidden from this user. */
    uint64_t (*address_of)(void *context, const char *name);

    /* Returns what printk makes of the address with %pS, until the next call. */
    const char *(*describe)(void *context, uint64_t runtime_address);
    void *context;
};

struct kernel_answer {
    uint64_t runtime_address, size;
    char name[512];
    char module[64]; /* "bpf" for a BPF program, and "" in the kernel proper */
};

/* Adds the kernel proper to `parts`, like kallsyms_parse() but with no symbols. False if the lookup
 * is zeroed or will not say. */
bool kernel_lookup_add_proper(const struct kernel_lookup *lookup, GArray *parts);

bool kernel_lookup_ask(const struct kernel_lookup *lookup, uint64_t runtime_address,
                       struct kernel_answer *answer);
