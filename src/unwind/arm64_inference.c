/* The same idea as for x86-64, for the one case that a frame pointer cannot serve: a function that
 * was stopped while its return address was still in the link register, as in the kernel's vDSO. */
#include "unwind/inference.h"

#include "base/cursor.h"
#include "base/idmap.h"

enum { STEPS_MAX = 1000, BRANCHES_MAX = 32, LINK = 30, SP = 31 };

struct path {
    uint64_t address;
    int64_t sp;          /* from where it was */
    bool has_saved_link; /* on this path, so that to load it again gives the same */
};

static int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (int64_t)((uint64_t)(word >> low) << (64 - width)) >> (64 - width);
}

/* Returns whether the path can still be followed. */
static bool execute(struct path *path, uint32_t word)
{
    bool is_pair = (word & 0xfe0003e0) == 0xa80003e0,
         is_single = (word & 0xffa003e0) == 0xf80003e0 || (word & 0xff8003e0) == 0xf90003e0;
    bool is_load = (word >> 22 & 1) != 0,
         moves_link = (word & 31) == LINK || (is_pair && (word >> 10 & 31) == LINK);

    if ((is_pair || is_single) && moves_link) {
        if (is_load && !path->has_saved_link)
            return false;
        path->has_saved_link = true;
    }
    if (is_pair && (word >> 23 & 1) != 0)
        path->sp += 8 * signed_field(word, 15, 7);
    else if (is_single && (word & 0x01000400) == 0x400)
        path->sp += signed_field(word, 12, 9);
    else if ((word & 0xbf8003ff) == 0x910003ff) /* add or sub sp, sp, #n */
        path->sp += (int64_t)((word >> 10 & 0xfff) << (is_load ? 12 : 0)) *
                    ((word >> 30 & 1) != 0 ? -1 : 1);
    else if ((word & 0xbf80001f) == 0x9100001f ||
             (word & 0xbfe0001f) == 0x8b20001f) /* any other way to set it */
        return false;

    return arm64_is_call(word) ? path->has_saved_link
                               : word != 0 && (word & 0xfe000000) != 0xd6000000 &&
                                     (word & 0xffe00000) != 0xd4200000;
}

/* The distance of a conditional branch, or 0. */
static int64_t branch_distance(uint32_t word)
{
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return 4 * signed_field(word, 5, 19);
    return (word & 0x7e000000) == 0x36000000 ? 4 * signed_field(word, 5, 14) : 0;
}

bool rule_infer_arm64(struct code_reader code, uint64_t address, bool is_return,
                      G_GNUC_UNUSED uint64_t function_start, struct rule *rule)
{
    g_auto(idmap) seen = {0};
    struct path paths[BRANCHES_MAX] = {{.address = address}};
    uint8_t bytes[4];

    for (unsigned count = !is_return, steps = 0; count > 0 && steps < STEPS_MAX; steps++) {
        struct path *path = &paths[count - 1];
        bool is_new = idmap_add(&seen, path->address, 0) &&
                      code.read(code.context, path->address, bytes, sizeof bytes);
        struct cursor instruction = cursor_over(bytes, is_new ? sizeof bytes : 0);
        uint32_t word = cursor_u32(&instruction);

        if ((word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) && path->sp >= 0) { /* ret */
            *rule = (struct rule){.cfa = {.expression = NULL,
                                          .offset = (int32_t)path->sp,
                                          .kind = RECIPE_REGISTER,
                                          .base = SP},
                                  .return_column = LINK};
            return true;
        }
        if (!execute(path, word)) {
            count--;
            continue;
        }
        if (branch_distance(word) != 0 && count < BRANCHES_MAX) {
            paths[count] = *path;
            paths[count++].address += (uint64_t)branch_distance(word);
        }
        path->address +=
            (uint64_t)((word & 0xfc000000) == 0x14000000 ? 4 * signed_field(word, 0, 26) : 4);
    }
    return false;
}
