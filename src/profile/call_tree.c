#include "profile/call_tree.h"

/* Where a stack was last added. */
struct added_stack {
    uint32_t top, node; /* `node` is CALL_TREE_ROOT if it has not been */
};

struct stack_adder {
    const struct profile *profile;
    dictionary *names;
    location_adder add;
    void *context;
    struct added_stack *added; /* by stack */
    GArray *pending;           /* the stacks that are about to be added, innermost first */
};

call_tree call_tree_make(void)
{
    return (call_tree){.nodes = prefix_tree_make(1), .amounts = ARRAY_NEW(struct call_amounts)};
}

void call_tree_clear(call_tree *tree)
{
    prefix_tree_clear(&tree->nodes);
    g_clear_pointer(&tree->amounts, g_array_unref);
}

void call_tree_count(call_tree *tree, uint32_t node, const struct profile *profile,
                     const struct profile_tally *tally)
{
    g_array_set_size(tree->amounts, call_tree_size(tree));
    struct call_amounts *amounts = &g_array_index(tree->amounts, struct call_amounts, node);
    amounts->self_samples += tally->amount.samples;
    amounts->self_weight += tally->amount.weight;
    profile_amount_add(&amounts->total, tally->amount);
    if (profile_context(profile, tally)->state != STATE_RUNNING)
        amounts->waiting_weight += tally->amount.weight;
}

void call_tree_sum(call_tree *tree)
{
    struct call_amounts *all = (void *)g_array_set_size(tree->amounts, call_tree_size(tree))->data;
    for (uint32_t i = call_tree_size(tree); i-- > 1;) {
        struct call_amounts *parent = &all[call_tree_node(tree, i).parent];
        profile_amount_add(&parent->total, all[i].total);
        parent->waiting_weight += all[i].waiting_weight;
    }
}

/* A node comes after its parent, so one pass sizes the subtrees and another places them. */
uint32_t *call_tree_preorder(const call_tree *tree)
{
    const prefix_tree *nodes = &tree->nodes;
    uint32_t count = nodes->nodes->len;
    g_autofree uint32_t *descendants = g_new0(uint32_t, count);
    for (uint32_t i = count; i-- > 1;)
        descendants[prefix_tree_node(nodes, i).parent] += descendants[i] + 1;

    g_autofree uint32_t *placed = g_new0(uint32_t, count);
    uint32_t *numbers = g_new0(uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = prefix_tree_node(nodes, i).parent;
        numbers[i] = numbers[parent] + 1 + placed[parent];
        placed[parent] += descendants[i] + 1;
    }
    return numbers;
}

stack_adder *stack_adder_new(const struct profile *profile, dictionary *names, location_adder add,
                             void *context)
{
    stack_adder *adder = g_new(stack_adder, 1);
    *adder = (stack_adder){
        .profile = profile,
        .names = names,
        .add = add,
        .context = context,
        .added = g_new0(struct added_stack, profile->stacks.nodes->len),
        .pending = ARRAY_NEW(uint32_t),
    };
    return adder;
}

void stack_adder_free(stack_adder *adder)
{
    if (adder == NULL)
        return;
    g_free(adder->added);
    g_array_unref(adder->pending);
    g_free(adder);
}

uint32_t stack_adder_add(stack_adder *adder, uint32_t top, uint32_t stack)
{
    uint32_t node = top;
    g_array_set_size(adder->pending, 0);
    STACK_FOR_EACH (at, adder->profile, stack) {
        if (adder->added[at].node != CALL_TREE_ROOT && adder->added[at].top == top) {
            node = adder->added[at].node;
            break;
        }
        g_array_append_val(adder->pending, at);
    }

    for (unsigned i = adder->pending->len; i-- > 0;) {
        uint32_t at = g_array_index(adder->pending, uint32_t, i);
        const struct profile_frame *frame = profile_stack_frame(adder->profile, at);
        node = adder->add(adder->context, node, dictionary_location(adder->names, frame));
        adder->added[at] = (struct added_stack){.top = top, .node = node};
    }
    return node;
}
