/* What the instructions and symbols around one address tell the unwinder. It needs this where a
 * binary states no rule, and to check a supposed return address. */
#pragma once

#include "image/binary.h"
#include "unwind/rule.h"

/* What the binary states about the address, which decides what is worth looking for. */
enum site_kind {
    SITE_UNSTATED,
    SITE_HAS_RULE,
    SITE_HAS_BAD_RULE,   /* its call frame information makes no sense there */
    SITE_GO_HAS_RULE,    /* Go's table has a rule even for its return from a signal handler */
    SITE_GO_HAS_NO_RULE, /* the function switches stacks, which no inference can follow */
};

struct site_query {
    const struct unwind_arch *arch;
    uint64_t elf_address; /* with `is_return`, the byte before the return address */
    bool is_return;
    enum site_kind kind;
};

/* What a function's first instructions say of its frame pointer. */
enum prologue { PROLOGUE_UNKNOWN, PROLOGUE_MADE_FRAME, PROLOGUE_MADE_NO_FRAME };

struct site {
    enum { SITE_RULE_NONE, SITE_RULE_IMPLIED, SITE_RULE_INFERRED } rule_origin;
    struct rule rule;  /* it has no expressions */
    bool follows_call; /* only with `is_return` */

    /* Only for an address without a stated rule: */
    enum prologue prologue;
    uint64_t function_start, function_size; /* the size is 0 if the function is unknown */
};

/* Reads the file. */
void site_examine(binary *code, const struct site_query *query, struct site *site);
