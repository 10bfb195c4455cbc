/* A rule says how to get from one frame's registers to its caller's. The compiler makes rules from
 * call frame information, in one pass over a function's instructions. */
#pragma once

#include "image/cfi.h"
#include "unwind/arch.h"

/* CFA is the canonical frame address: the stack pointer before the call. */
enum recipe_kind {
    RECIPE_SAME,          /* unchanged; never listed in a rule */
    RECIPE_UNDEFINED,     /* lost; for the return address, the frame is the outermost */
    RECIPE_AT_CFA,        /* saved at CFA + offset */
    RECIPE_CFA,           /* equal to CFA + offset */
    RECIPE_REGISTER,      /* equal to register `base` + offset */
    RECIPE_AT_EXPRESSION, /* saved at the address that `expression` yields */
    RECIPE_EXPRESSION,    /* equal to what `expression` yields */
};

/* How to recover one value. It has no padding, so that rules can be compared as bytes. */
struct recipe {
    const uint8_t *expression; /* in the section that the rule came from */
    int32_t offset;            /* or the size of `expression` */
    uint8_t kind, column, base, unused;
};

struct rule {
    struct recipe cfa; /* RECIPE_REGISTER or RECIPE_EXPRESSION; anything else is invalid */
    uint8_t return_column;
    bool is_signal_frame; /* the caller was interrupted, and made no call */
    uint16_t count;
    bool switches_stacks; /* the caller's frame may be on another stack */
    uint8_t unused[3];
    struct recipe recipes[UNWIND_COLUMNS_MAX]; /* stored rules have room for only `count` */
};

static inline size_t rule_size(const struct rule *rule)
{
    return offsetof(struct rule, recipes) + rule->count * sizeof(struct recipe);
}

/* Returns the recipe for `column`, or NULL if that register is unchanged. */
static inline const struct recipe *rule_recipe(const struct rule *rule, unsigned column)
{
    for (unsigned i = 0; i < rule->count; i++) {
        if (rule->recipes[i].column == column)
            return &rule->recipes[i];
    }
    return NULL;
}

static inline bool rule_is_outermost(const struct rule *rule)
{
    const struct recipe *recipe = rule_recipe(rule, rule->return_column);
    return recipe != NULL && recipe->kind == RECIPE_UNDEFINED;
}

/* Whether the CFA is the stack pointer plus a number. */
static inline bool rule_is_from_sp(const struct unwind_arch *arch, const struct rule *rule)
{
    return rule->cfa.kind == RECIPE_REGISTER && rule->cfa.base == arch->sp_column;
}

/* The rule of a frame that has no caller. */
static inline struct rule rule_outermost(const struct unwind_arch *arch)
{
    return (struct rule){
        .cfa = {.kind = RECIPE_REGISTER, .base = arch->sp_column},
        .return_column = arch->pc_column,
        .count = 1,
        .recipes = {{.kind = RECIPE_UNDEFINED, .column = arch->pc_column}},
    };
}

/* If `rule` saves the frame pointer and the return address as a pair, returns the former's recipe.
 */
const struct recipe *rule_frame_record(const struct unwind_arch *arch, const struct rule *rule);

/* Whether the frame pointer leads to the caller while `rule` holds. */
bool rule_keeps_frame_pointer(const struct unwind_arch *arch, const struct rule *rule);

/* Receives the rule that holds from `offset` bytes into the function until the next call. The rule
 * is NULL from where the instructions stop making sense. */
typedef void (*rule_sink)(void *context, uint32_t offset, const struct rule *rule);

#define RULE_ALL_COLUMNS UINT64_MAX

/* Passes each rule of `function` to `sink`, in order of offset, starting at 0. It has recipes only
 * for the registers whose bits are in `columns`. Never allocates. */
void rule_compile(const struct unwind_arch *arch, const struct cfi_function *function,
                  uint64_t columns, rule_sink sink, void *context);
